"""The hook that writes a run's report."""

from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from gwd_ssc.report import write_report

_POINTS = 200


@HOOKS.register_module()
class ReportHook(Hook):
    """Writes `report.html`: after training in the work folder, after a test in its dated folder.

    The loss curves travel in the checkpoints and the model file, so they outlive a kill.
    """

    def __init__(self) -> None:
        self.losses: list[dict[str, float]] = []
        self._steps = 0  # Since the last point.

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: dict[str, Any]
    ) -> None:
        self._steps += 1
        if self._steps * _POINTS >= runner.max_iters or self.end_of_epoch(
            runner.train_dataloader, batch_idx
        ):
            # MMEngine has already brought these to the host.
            logs = {n: runner.message_hub.get_scalar(f"train/{n}") for n in outputs if "loss" in n}
            means = {name: round(float(log.mean(self._steps)), 5) for name, log in logs.items()}
            self.losses.append({"step": runner.iter + 1, **means})
            self._steps = 0

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["losses"] = self.losses

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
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
            write_report(path, f"{name}: {stage}", self.losses, evaluation)
            runner.logger.info(f"Wrote {path}")
