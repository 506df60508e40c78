"""The runner that the shipped configs name in `runner_type`, so that stock tools use it too."""

import atexit
import copy
import gc
import os
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel
from mmengine.registry import RUNNERS
from torch import nn

from gwd_ssc.engine import config, precision, resuming, tuning
from gwd_ssc.engine.checkpoints import classes_of, describe, read_checkpoint, unfilled
from gwd_ssc.engine.fast_steps import FastStepRunner
from gwd_ssc.engine.hooks import bare_model
from gwd_ssc.errors import UserError
from gwd_ssc.io.files import atomic_write
from gwd_ssc.plugin.metric import OfficialMetric

# What MMEngine logs in every run about its own insides, and no user can act on.
_NOTICES = (
    '"FileClient" will be deprecated',
    '"HardDiskBackend" is the alias',
    "Distributed training is not used",
    'Failed to search registry with scope "mmrotate" in the "optim',
    "Hooks will be executed",
    "paramwise_options --",
    "is skipped since its requires_grad=False",
)


@RUNNERS.register_module()
class DetectorRunner(FastStepRunner):
    """`Runner`, checking the data and the checkpoint first, and at home on the CPU."""

    _testing = False
    _load_from: str | None

    @classmethod
    def from_cfg(cls, cfg: Config) -> "DetectorRunner":
        given, cfg = cfg, copy.deepcopy(cfg)
        config.complete(cfg)
        precision.choose_optim_wrapper(cfg)
        tuning.fuse_optimizer(cfg)
        tuning.reuse_freed_memory()
        runner = super().from_cfg(cfg)
        # Saved as given, so that its top-level settings still take effect when it is run again.
        saved = Path(runner.work_dir, Path(given.filename or "config.py").name)
        is_source = given.filename and saved.resolve() == Path(given.filename).resolve()
        if given.get("train_dataloader") and runner.rank == 0 and not is_source:
            with atomic_write(saved) as temporary:
                given.dump(temporary)
        return runner

    def dump_config(self) -> None:
        """Left to `from_cfg`."""

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        # MMEngine selects a GPU for each rank, even when there is none.
        if self.launcher == "pytorch" and not torch.cuda.is_available() and not is_distributed():
            torch.distributed.init_process_group("gloo")
            atexit.register(_end_process_group)
        super().setup_env(env_cfg)

    def build_model(self, model: nn.Module | dict[str, Any]) -> nn.Module:
        built = super().build_model(model)
        precision.keep_geometry_in_float32(built)
        tuning.choose_layout(built)
        return built

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and not torch.cuda.is_available():
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(
                module=model, broadcast_buffers=False, find_unused_parameters=unused
            )
        if get_device() == "mps":  # It has no float64, so stay on the CPU.
            return model
        return super().wrap_model(model_wrapper_cfg, model)

    def train(self) -> nn.Module:
        self._testing = False
        self._check_class_count(self.train_dataloader.dataset)
        return super().train()

    def prepare_test(self) -> None:
        """Check the data, load the checkpoint and, unless it may still train, fold the model."""
        self._testing = True
        self._check_class_count(self.test_dataloader.dataset)
        self.load_or_resume()
        if self._train_dataloader is None:
            tuning.fold_for_inference(bare_model(self))

    def test(self) -> dict[str, float]:
        self.prepare_test()
        for metric in self.test_evaluator.metrics:
            if isinstance(metric, OfficialMetric):
                metric.out_dir = metric.out_dir or self.log_dir
        return super().test()

    def load_or_resume(self) -> None:
        if self._resume and self._load_from is None:
            newest = resuming.newest_checkpoint(Path(self.work_dir))
            self._load_from = str(newest) if newest else None
        super().load_or_resume()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Testing and resuming need every weight; fine-tuning needs those of the backbone."""
        checkpoint = read_checkpoint(filename)
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        model = bare_model(self)
        weights = checkpoint["state_dict"]
        unused = unfilled(model, weights)
        if self._testing or self._resume:
            loader = self.test_dataloader if self._testing else self.train_dataloader
            trained, wanted = classes_of(checkpoint), tuple(loader.dataset.metainfo["classes"])
            if trained and [n.casefold() for n in trained] != [n.casefold() for n in wanted]:
                raise config.wrong_classes(filename, trained, wanted)
            wrong = unused + sorted(weights.keys() - model.state_dict())
        else:
            wrong = [name for name in unused if name.startswith("backbone.")]
        if wrong:
            raise UserError(f"{filename} does not fit this config's model: {describe(wrong)}")
        if self._resume and not self._testing and "optimizer" not in checkpoint:
            raise UserError(f"{filename} holds no training state; resume from an epoch_N.pth")
        model.load_state_dict({k: v for k, v in weights.items() if k not in unused}, strict=False)
        self.logger.info(f"Loaded {filename}" + (f", but {describe(unused)}" if unused else ""))
        _keep_plain_data(checkpoint)
        self._has_loaded = True
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        resuming.remove_unfinished_checkpoints(Path(out_dir))
        with atomic_write(Path(out_dir, filename)) as temporary:
            super().save_checkpoint(out_dir, temporary.name, *args, **kwargs)
            with temporary.open("ab") as written:  # The machine may die, not only the process.
                os.fsync(written)

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if fn_name == "before_train_epoch":
            resuming.seed_epoch(self.seed, self.epoch, self.rank)
        super().call_hook(fn_name, **kwargs)
        if fn_name == "before_save_checkpoint":
            _keep_plain_data(kwargs["checkpoint"])

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(lambda record: not any(text in str(record.msg) for text in _NOTICES))
        return logger

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        """One line, so that a message about the data is not lost in hundreds."""
        device = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU"
        wrapper = (self.cfg.get("optim_wrapper") or {}).get("type", "no optimizer")
        self.logger.info(
            f"torch {torch.__version__} on {device}, {self.world_size} rank(s), {wrapper}, "
            f"seed {self.seed}, in {self.work_dir}"
        )

    def _check_class_count(self, dataset: Any) -> None:
        classes = dataset.metainfo["classes"]
        heads = {key: part for key, part in self.cfg.model.items() if key != "rpn_head"}
        for head in config.sections(heads, "num_classes"):
            if head["num_classes"] != len(classes):
                raise UserError(
                    f"the config has num_classes={head['num_classes']}, but the dataset has "
                    f"{len(classes)}: {', '.join(classes)}. Set that number, or None"
                )


def _end_process_group() -> None:
    """Join Gloo's threads: one that frees a tensor while Python shuts down aborts the process."""
    gc.collect()  # A finished runner holds the group, through its model, in a reference cycle.
    if is_distributed():
        torch.distributed.destroy_process_group()


def _keep_plain_data(checkpoint: dict[str, Any]) -> None:
    """Drop the logged history: it is pickled objects, which safe loaders refuse."""
    if hub := checkpoint.get("message_hub"):
        hub["log_scalars"] = {}
        hub["runtime_info"].pop("eta", None)
        hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
