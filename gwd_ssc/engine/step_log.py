"""Reading the losses of many training steps from the device at once.

MMEngine reads every logged number in every step. Each time the host waits until a GPU has caught
up, and the GPU then idles until the host has given it more to do.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from mmengine.hooks import CheckpointHook, Hook, LoggerHook, RuntimeInfoHook
from mmengine.runner import Runner
from torch import Tensor

from gwd_ssc.errors import UserError

# The most steps that go unread.
INTERVAL = 50


class Step(NamedTuple):
    number: int  # From 1.
    images: list[str]
    values: dict[str, float]  # The losses and the like and, if it was clipped, the gradient's norm.

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.values["loss"])


class StepReader(Hook):
    """A hook that is told of each step once its numbers have been read."""

    def before_run(self, runner: Runner) -> None:
        if not any(isinstance(hook, StepLogHook) for hook in runner.hooks):
            raise UserError(f'{type(self).__name__} needs runner_type="DetectorRunner"')

    def after_steps_read(self, runner: Runner, steps: Sequence[Step]) -> None:
        raise NotImplementedError


class StepLogHook(RuntimeInfoHook):
    """Holds the numbers on the device until a line is logged or a checkpoint is due."""

    def __init__(self) -> None:
        self._unread: list[tuple[Step, Tensor]] = []
        self._norms: dict[str, Tensor] = {}
        self._has_read = False

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        wrapper = runner.optim_wrapper
        if getattr(wrapper, "clip_grad_kwargs", None):
            wrapper.clip_func = self._keeping_the_norm(wrapper.clip_func, wrapper.grad_name)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: dict[str, Any]
    ) -> None:
        named = {**outputs, **self._norms}
        self._norms.clear()
        values = torch.stack([value.detach().reshape(()) for value in named.values()])
        images = [sample.get("img_path", "?") for sample in data_batch["data_samples"]]
        self._unread.append((Step(runner.iter + 1, images, dict.fromkeys(named, 0.0)), values))
        # The first step is read so that a run which cannot work says so at once.
        if not values.is_cuda or not self._has_read or self._is_due(runner, batch_idx):
            self.read(runner)

    def before_val(self, runner: Runner) -> None:
        self.read(runner)
        super().before_val(runner)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.read(runner)  # For one that another hook than `CheckpointHook` saves.
        super().before_save_checkpoint(runner, checkpoint)

    def read(self, runner: Runner) -> None:
        """With one wait."""
        if not self._unread:
            return
        numbers = iter(torch.cat([values for _, values in self._unread]).tolist())
        steps = [
            step._replace(values={name: next(numbers) for name in step.values})
            for step, _ in self._unread
        ]
        self._unread, self._has_read = [], True
        for step in steps:
            for name, value in step.values.items():
                # An overflow that the loss scaler skipped would spoil every mean that held it.
                if math.isfinite(value):
                    runner.message_hub.update_scalar(f"train/{name}", value)
        for hook in runner.hooks:
            if isinstance(hook, StepReader):
                hook.after_steps_read(runner, steps)

    def _is_due(self, runner: Runner, batch_idx: int) -> bool:
        for hook in runner.hooks:
            if isinstance(hook, LoggerHook) and self.every_n_inner_iters(batch_idx, hook.interval):
                return True
            if isinstance(hook, CheckpointHook) and _saves_after_this_step(hook, runner):
                return True
        return (
            len(self._unread) >= INTERVAL
            or self.end_of_epoch(runner.train_dataloader, batch_idx)
            or self.is_last_train_iter(runner)
        )

    def _keeping_the_norm(self, clip: Callable[..., Any], name: str) -> Callable[..., None]:
        """The wrapper reads whatever its clipping returns."""

        def clip_and_keep(*args: Any, **kwargs: Any) -> None:
            norm = clip(*args, **kwargs)
            if norm is not None:
                self._norms[name] = norm

        return clip_and_keep


def _saves_after_this_step(hook: CheckpointHook, runner: Runner) -> bool:
    since = runner.iter + 1 - getattr(hook, "save_begin", 0)
    return not hook.by_epoch and hook.interval > 0 and since % hook.interval == 0
