"""The hooks that follow each training step."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.dist import master_only
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor
from tqdm import tqdm

from gwd_ssc.engine.hooks import bare_model
from gwd_ssc.engine.precision import skips_overflows
from gwd_ssc.engine.step_log import Step, StepReader
from gwd_ssc.errors import UserError

# This many steps in a row with no finite loss are no chance overflow.
_OVERFLOWS_IN_A_ROW = 3


@HOOKS.register_module()
class FiniteLossHook(StepReader):
    """Stops the run at a loss or gradient that is not finite, before any checkpoint is written.

    In float16 the loss scaler skips such a step, so the run goes on unless that keeps happening.
    """

    priority = "HIGHEST"

    def before_train(self, runner: Runner) -> None:
        self._overflows = 0
        self._skips = skips_overflows(runner.optim_wrapper)
        self._sound_statistics = _flat_statistics(runner) if self._skips else None

    def after_steps_read(self, runner: Runner, steps: Sequence[Step]) -> None:
        for step in steps:
            self._overflows = 0 if step.is_finite else self._overflows + 1
            # On several ranks, the gradient also tells of a loss that failed on another.
            has_spoilt_weights = not self._skips and _failed_values(step)
            if has_spoilt_weights or self._overflows >= _OVERFLOWS_IN_A_ROW:
                advice = "Check their labels, or lower the learning rate."
                raise UserError(f"{_describe(step)} {advice}")
            if self._overflows:
                runner.logger.warning(f"{_describe(step)} That step was skipped.")
        if self._sound_statistics is not None:
            if not all(step.is_finite for step in steps):
                _mend_statistics(runner, self._sound_statistics)
            self._sound_statistics = _flat_statistics(runner)


def _failed_values(step: Step) -> list[str]:
    """The losses that are not finite or, if they all are, the gradient's norm."""
    failed = [name for name, value in step.values.items() if not math.isfinite(value)]
    losses = [name for name in failed if "loss" in name]
    return losses or [name for name in failed if name.startswith("grad_")]


def _describe(step: Step) -> str:
    failed, images = ", ".join(_failed_values(step)), ", ".join(step.images)
    return f"{failed} went non-finite at iteration {step.number}, on {images}."


def _statistics(runner: Runner) -> list[Tensor]:
    """Those of batch norm, which take in an overflow even though its step is skipped."""
    buffers = bare_model(runner).named_buffers()
    return [buffer for name, buffer in buffers if name.endswith(("running_mean", "running_var"))]


def _flat_statistics(runner: Runner) -> Tensor | None:
    statistics = _statistics(runner)
    return torch.cat(statistics) if statistics else None


def _mend_statistics(runner: Runner, sound: Tensor) -> None:
    statistics = _statistics(runner)
    for now, before in zip(statistics, sound.split(list(map(len, statistics))), strict=True):
        now.copy_(now.where(now.isfinite(), before))


@HOOKS.register_module()
class ProgressBarHook(StepReader):
    """One progress bar for the whole of training, for runs that log only warnings."""

    _loss = _score = ""

    @master_only
    def before_train(self, runner: Runner) -> None:
        self.bar = tqdm(
            desc=f"training {type(bare_model(runner)).__name__}",
            total=runner.max_iters,
            initial=runner.iter,
            unit="step",
            smoothing=0,  # The time left then takes in validations, and does not jump at them.
            mininterval=0.2 if sys.stderr.isatty() else 20,  # A log keeps every redraw.
            maxinterval=60,
        )

    @master_only
    def before_train_epoch(self, runner: Runner) -> None:
        self.bar.total = runner.max_iters  # A time budget corrects it.

    @master_only
    def after_steps_read(self, runner: Runner, steps: Sequence[Step]) -> None:
        self._loss = f"loss {steps[-1].values['loss']:.2f}"
        self.bar.set_postfix_str(self._loss + self._score, refresh=False)

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: Mapping[str, float] | None = None) -> None:
        for key, value in (metrics or {}).items():
            name = key.rpartition("/")[2]
            if name in ("mAP", "hmean"):
                self._score = f", {name} {value:.3f}"
                self.bar.set_postfix_str(self._loss + self._score)

    @master_only
    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: dict[str, Any]
    ) -> None:
        self.bar.update()

    @master_only
    def after_train(self, runner: Runner) -> None:
        self.bar.close()
