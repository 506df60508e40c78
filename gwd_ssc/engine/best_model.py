"""Keeping the weights that validate best, with the thresholds that suit them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.engine.hooks import ModelFileHook, bare_model
from gwd_ssc.engine.reporting import ReportHook
from gwd_ssc.engine.work_folder import BEST_MODEL
from gwd_ssc.plugin.metric import OfficialMetric
from gwd_ssc.scoring.calibration import LOOSEST_OVERLAP, LOWEST_TEXT_SCORE


@HOOKS.register_module()
class BestModelHook(Hook):
    """Writes `best.safetensors` after each validation that beats the earlier ones.

    That file becomes `model.safetensors` as training ends. The validation's `OfficialMetric` says
    in `calibrate` which thresholds it chooses.
    """

    priority = "ABOVE_NORMAL"  # The report is of the best validation, and not of the last.

    def __init__(self) -> None:
        self._best_quality = -1.0
        self._best_evaluation: Any = None
        self._configured: tuple[float, float] | None = None

    @master_only
    def before_train(self, runner: Runner) -> None:
        path = Path(runner.work_dir, BEST_MODEL)
        if runner.iter and path.exists() and _metric_of(runner):
            self._best_quality = read_checkpoint(path)["stored"]["validation"]["quality"]
            _file_hook(runner).best = path

    def before_val(self, runner: Runner) -> None:
        """A threshold can be chosen only among detections that the model has let through."""
        metric, head = _metric_of(runner), getattr(bare_model(runner), "roi_head", None)
        if metric is None or not metric.calibrate or head is None:
            return
        self._configured = head.test_cfg.score_thr, head.postprocessor.threshold
        if "score" in metric.calibrate:
            _set_score_threshold(runner, LOWEST_TEXT_SCORE)
        if "overlap" in metric.calibrate:
            head.postprocessor.threshold = LOOSEST_OVERLAP

    def after_val(self, runner: Runner) -> None:
        if self._configured:
            model: Any = bare_model(runner)
            score, model.roi_head.postprocessor.threshold = self._configured
            _set_score_threshold(runner, score)

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: Mapping[str, float] | None = None) -> None:
        metric = _metric_of(runner)
        calibration = metric and metric.calibration
        # Of equals the later has trained longer.
        if metric is None or not calibration or calibration.quality < self._best_quality:
            return
        self._best_quality, self._best_evaluation = calibration.quality, metric.evaluation
        _file_hook(runner).write_best(runner, calibration)
        for hook in runner.hooks:
            if isinstance(hook, ReportHook):
                hook.class_scores = calibration.class_scores

    @master_only
    def after_train(self, runner: Runner) -> None:
        metric = _metric_of(runner)
        if metric and self._best_quality >= 0:
            # A resumed run may not have seen its best validation, and then reports none.
            metric.evaluation = self._best_evaluation


def _file_hook(runner: Runner) -> ModelFileHook:
    return next(hook for hook in runner.hooks if isinstance(hook, ModelFileHook))


def _metric_of(runner: Runner) -> OfficialMetric | None:
    metrics = runner.val_evaluator.metrics if runner._val_loop else []
    return next((metric for metric in metrics if isinstance(metric, OfficialMetric)), None)


def _set_score_threshold(runner: Runner, threshold: float) -> None:
    model: Any = bare_model(runner)
    model.test_cfg.rcnn.score_thr = model.roi_head.test_cfg.score_thr = threshold
