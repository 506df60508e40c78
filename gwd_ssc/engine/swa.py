"""Stochastic weight averaging, as Zhang et al. (2020) use it for detectors."""

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from gwd_ssc.engine.hooks import bare_model
from gwd_ssc.errors import UserError


def cyclic_rate(progress: float, floor: float) -> float:
    """The share of the first rate, which falls along a cosine as `progress` goes from 0 to 1."""
    return floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2


@HOOKS.register_module()
class SWAHook(Hook):
    """Trains `epochs` more, each from the first rate down to `floor` times it, and averages them.

    The last checkpoint, the last validation and the model file all have the average.
    """

    # Before the hooks that read the run's length, log the rate or save the weights.
    priority = "HIGHEST"

    def __init__(self, epochs: int = 12, floor: float = 0.01) -> None:
        self.epochs = epochs
        self.floor = floor
        self.average: dict[str, Tensor] = {}

    def before_train(self, runner: Runner) -> None:
        self.first = runner.max_epochs
        if not self.epochs:
            return
        if runner.epoch > self.first and not self.average:
            raise UserError(f"SWA starts after epoch {self.first}, and this checkpoint is past it")
        loop = runner.train_loop
        loop._max_epochs += self.epochs
        loop._max_iters += self.epochs * len(loop.dataloader)
        runner.optim_wrapper.initialize_count_status(runner.model, loop.iter, loop.max_iters)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if runner.epoch >= self.first:
            share = cyclic_rate(batch_idx / max(len(runner.train_dataloader) - 1, 1), self.floor)
            for group in runner.optim_wrapper.param_groups:
                group["lr"] = share * group.setdefault("initial_lr", group["lr"])

    def after_train_epoch(self, runner: Runner) -> None:
        count = runner.epoch + 1 - self.first
        if count < 1:
            return
        for name, value in bare_model(runner).state_dict().items():
            if value.is_floating_point():
                value = value.to("cpu", copy=True)
                self.average[name] = (
                    self.average[name].lerp(value, 1 / count) if count > 1 else value
                )
        if count == self.epochs:
            bare_model(runner).load_state_dict(self.average, strict=False)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self.average:
            checkpoint["swa"] = self.average

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if runner._resume:
            self.average = checkpoint.get("swa", {})
