"""The hook that writes a run's report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from mmengine.dist import master_only
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from gwd_ssc.engine.step_log import Step, StepReader
from gwd_ssc.report import write_report

_POINTS = 200


@HOOKS.register_module()
class ReportHook(StepReader):
    """Writes `report.html`: after training in the work folder, after a test in its dated folder.

    The loss curves travel in the checkpoints and the model file, so they outlive a kill.
    """

    def __init__(self) -> None:
        self.losses: list[dict[str, float]] = []
        self.class_scores: Mapping[str, float] | None = None  # Those of the model in the report.
        self._since_last: list[Step] = []

    def after_steps_read(self, runner: Runner, steps: Sequence[Step]) -> None:
        for step in steps:
            if step.is_finite:
                self._since_last.append(step)
            ends_epoch = step.number % len(runner.train_dataloader) == 0
            is_due = ends_epoch or len(self._since_last) * _POINTS >= runner.max_iters
            if is_due and self._since_last:
                self.losses.append({"step": step.number, **_mean_losses(self._since_last)})
                self._since_last = []

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["losses"] = self.losses

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if runner._testing:
            self.class_scores = checkpoint.get("stored", {}).get("class_scores")
        if runner._resume or runner._testing:
            stored = checkpoint.get("settings", checkpoint).get("losses", [])
            self.losses = [{str(name): float(v) for name, v in point.items()} for point in stored]

    def after_train(self, runner: Runner) -> None:
        validated = runner.val_evaluator if runner._val_loop else None
        self._write(
            runner,
            runner.work_dir,
            "training and validation" if validated else "training",
            validated,
        )

    def after_test(self, runner: Runner) -> None:
        self._write(runner, runner.log_dir, "test", runner.test_evaluator)

    @master_only
    def _write(self, runner: Runner, folder: str, stage: str, evaluator: Any) -> None:
        scored = (
            getattr(metric, "evaluation", None) for metric in getattr(evaluator, "metrics", [])
        )
        evaluation = next(filter(None, scored), None)
        if evaluation or self.losses:
            path = Path(folder, "report.html")
            name = Path(runner.cfg.filename or runner.work_dir).stem
            write_report(path, f"{name}: {stage}", self.losses, evaluation, self.class_scores)
            runner.logger.info(f"Wrote {path}")


def _mean_losses(steps: Sequence[Step]) -> dict[str, float]:
    """A step may lack one, as a batch with no positive lacks a loss for its boxes."""
    names = dict.fromkeys(name for step in steps for name in step.values if "loss" in name)
    return {
        name: round(fmean(step.values[name] for step in steps if name in step.values), 5)
        for name in names
    }
