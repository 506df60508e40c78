"""The part of the runner that keeps a training step from waiting for the device."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from gwd_ssc.engine.hooks import bare_model
from gwd_ssc.engine.optimizer_groups import merge_groups_in_steps
from gwd_ssc.engine.step_log import StepLogHook


class FastStepRunner(Runner):
    def register_default_hooks(self, hooks: dict[str, Hook | dict[str, Any]] | None = None) -> None:
        super().register_default_hooks({**(hooks or {}), "runtime_info": StepLogHook()})

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        built = super().build_optim_wrapper(optim_wrapper)
        if built is not optim_wrapper:
            merge_groups_in_steps(getattr(built, "optimizer", None))
        return built

    def _maybe_compile(self, target: str) -> None:
        """MMEngine would compile the whole step, and so break the graph in a hundred places."""
        model: Any = bare_model(self)
        options = self.cfg.get("compile")
        if not getattr(model, "takes_whole_batches", False):
            super()._maybe_compile(target)
        elif options is True or isinstance(options, dict):
            model.compile_step(**({} if options is True else options))
            self.logger.info("The first steps compile the network and its losses, and are slow")
