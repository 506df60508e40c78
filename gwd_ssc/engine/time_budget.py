"""Ending a run on time, at the end of its schedule."""

import math
import time
from typing import Any

from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from gwd_ssc.errors import UserError

_RECENT_EPOCHS = 4
# Until one has been timed, a validation is taken to cost this share of the budget.
_UNTIMED_VALIDATION = 0.02
_MOST_VALIDATING = 0.15  # Of the time that training takes.


@HOOKS.register_module()
class TimeBudgetHook(Hook):
    """After each epoch, sets the run's length to what still fits in `minutes`.

    A cosine schedule falls on from its present rate, and reaches its floor at the new end. The
    clock runs from the command's start, and a resumed run has only the time that was left.
    """

    # After the hook that mines, and before the one that saves a checkpoint.
    priority = "ABOVE_NORMAL"

    def __init__(self, minutes: float | None = None) -> None:
        if minutes is not None and not (isinstance(minutes, int | float) and minutes > 0):
            raise UserError(f"minutes must be a number above 0, got {minutes!r}")
        self.budget = 60 * (minutes or 0)
        self._earlier_seconds = 0.0
        self._epoch_seconds: list[float] = []
        self._validation_seconds = _UNTIMED_VALIDATION * self.budget
        self._mark = 0.0
        self._planned_interval = 1

    def before_train(self, runner: Runner) -> None:
        if self.budget and runner.cfg.get("swa_epochs"):
            raise UserError("minutes and swa_epochs both set the run's length: give one of them")
        self._planned_interval = runner.train_loop.val_interval

    def before_train_epoch(self, runner: Runner) -> None:
        self._mark = time.monotonic()

    def before_val(self, runner: Runner) -> None:
        self._mark = time.monotonic()

    def after_val(self, runner: Runner) -> None:
        self._validation_seconds = time.monotonic() - self._mark

    def after_train_epoch(self, runner: Runner) -> None:
        self._epoch_seconds.append(time.monotonic() - self._mark)
        is_last = runner.epoch + 1 >= runner.max_epochs
        # The first epoch warms up, and says little until it has taken much of the time.
        is_warm_up = len(self._epoch_seconds) == 1 and self._epoch_seconds[0] < 0.1 * self.budget
        if not self.budget or is_last or is_warm_up:
            return
        recent = (self._epoch_seconds[1:] or self._epoch_seconds)[-_RECENT_EPOCHS:]
        epoch_seconds = sum(recent) / len(recent)
        # Epochs may be far shorter than planned, and validation would then take over the run.
        least_interval = math.ceil(self._validation_seconds / (_MOST_VALIDATING * epoch_seconds))
        interval = max(self._planned_interval, least_interval)
        agreed = [self._epochs_that_fit(runner, epoch_seconds, interval), interval]
        broadcast_object_list(agreed)
        _set_length(runner, agreed[0])
        runner.train_loop.dynamic_intervals[0] = agreed[1]

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self.budget:
            checkpoint["clock"] = {
                "seconds": self._spent(runner),
                "epochs": runner.max_epochs,
                "budget": self.budget,
            }

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self.budget and runner._resume and "clock" in checkpoint:
            clock = checkpoint["clock"]
            self._earlier_seconds = float(clock["seconds"])
            epochs = round(clock["epochs"] * self.budget / clock["budget"])  # It may have changed.
            _set_length(runner, max(epochs, checkpoint["meta"]["epoch"]))

    def _spent(self, runner: Runner) -> float:
        return self._earlier_seconds + time.monotonic() - runner.started

    def _epochs_that_fit(self, runner: Runner, epoch_seconds: float, interval: int) -> int:
        """At least one more, so that the rate can come down."""
        validation = self._validation_seconds if runner.val_loop else 0
        done = runner.epoch + 1
        left = self.budget - self._spent(runner) - validation  # The last validation.
        epochs = done
        while True:
            left -= epoch_seconds + (validation if epochs % interval == 0 else 0)
            if left < -epoch_seconds / 2:
                return max(epochs, done + 1)
            epochs += 1


def _set_length(runner: Runner, epochs: int) -> None:
    loop = runner.train_loop
    loop._max_epochs, loop._max_iters = epochs, epochs * len(loop.dataloader)
    runner.message_hub.update_info_dict({"max_epochs": epochs, "max_iters": loop.max_iters})
    runner.optim_wrapper.initialize_count_status(runner.model, loop.iter, loop.max_iters)
    for scheduler in runner.param_schedulers or []:
        if hasattr(scheduler, "T_max"):
            scheduler.end = epochs if scheduler.by_epoch else loop.max_iters
            scheduler.T_max = scheduler.end - scheduler.begin
