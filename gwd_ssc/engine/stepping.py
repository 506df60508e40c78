"""The hooks that follow each training step."""

import math
import sys
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from tqdm import tqdm

from gwd_ssc.engine.hooks import bare_model
from gwd_ssc.errors import UserError


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops the run at the first loss that is not finite, before any checkpoint is written."""

    priority = "HIGHEST"

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: dict[str, Any]
    ) -> None:
        if not math.isfinite(outputs["loss"].item()):
            bad = [name for name, value in outputs.items() if not value.isfinite().all()]
            images = [sample.img_path for sample in data_batch["data_samples"]]
            raise UserError(
                f"{', '.join(bad)} went non-finite at iteration {runner.iter + 1}, on "
                f"{', '.join(images)}. Check their labels, or lower the learning rate."
            )


@HOOKS.register_module()
class ProgressBarHook(Hook):
    """One progress bar for the whole of training, for runs that log only warnings."""

    @master_only
    def before_train(self, runner: Runner) -> None:
        self.bar = tqdm(
            desc=f"training {type(bare_model(runner)).__name__}",
            total=runner.max_iters,
            initial=runner.iter,
            unit="step",
            mininterval=0.2 if sys.stderr.isatty() else 20,  # A log keeps every redraw.
            maxinterval=60,
        )

    @master_only
    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: dict[str, Any]
    ) -> None:
        self.bar.set_postfix_str(f"loss {outputs['loss'].item():.2f}", refresh=False)
        self.bar.update()

    @master_only
    def after_train(self, runner: Runner) -> None:
        self.bar.close()
