"""The runner that the shipped configs name in `runner_type`, so that stock tools use it too."""

import copy
import os
import time
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import barrier, master_only
from mmengine.hooks import EMAHook
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.registry import RUNNERS
from mmengine.runner import EpochBasedTrainLoop
from torch import nn

from gwd_ssc.engine import precision, ranks, resuming, tuning, weights, work_folder
from gwd_ssc.engine.checkpoints import classes_of, read_checkpoint
from gwd_ssc.engine.config import SettledConfig, read_config_file, settle_overrides
from gwd_ssc.engine.data_settings import folded, resolve_config, wrong_classes
from gwd_ssc.engine.fast_steps import FastStepRunner
from gwd_ssc.engine.hooks import bare_model
from gwd_ssc.engine.model_settings import adopt_model_settings
from gwd_ssc.engine.plain_config import plain_config_text
from gwd_ssc.engine.planned_settings import planned_values
from gwd_ssc.engine.setting_names import check_overrides
from gwd_ssc.engine.stepping import ProgressBarHook
from gwd_ssc.engine.stock_models import keep_losses_in_float32, let_proposals_grow
from gwd_ssc.errors import UserError
from gwd_ssc.inference.config_keys import class_heads
from gwd_ssc.io.files import atomic_write
from gwd_ssc.io.memory import reuse_freed_memory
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
    "The dataset metainfo from the resumed checkpoint is different",
)
_TRAINING = (
    *("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler"),
    *("val_dataloader", "val_cfg", "val_evaluator"),
)


def without_training(cfg: Config) -> Config:
    """A copy that can only test, and so needs none of the training data."""
    cfg = copy.deepcopy(cfg)
    cfg.merge_from_dict({**dict.fromkeys(_TRAINING), "resume": False})
    return cfg


@RUNNERS.register_module()
class DetectorRunner(FastStepRunner):
    """`Runner`, checking the data, the folder and the checkpoint first, and at home on the CPU.

    Attributes:
        given_cfg: the config before anything in it was resolved.
        resolved_cfg: the config once it was, untuned. A stage within another run has none.
        started: when the work began, by `time.monotonic`. A time budget counts from there.
    """

    given_cfg: Config
    resolved_cfg: Config | None = None
    started: float
    _testing = False
    _has_loaded: bool
    _resume: bool
    _load_from: str | None

    @classmethod
    def from_cfg(cls, cfg: Config) -> "DetectorRunner":
        started = time.monotonic()
        cfg = copy.deepcopy(cfg)
        in_file = read_config_file(cfg)
        settle_overrides(cfg, in_file.to_dict())
        given = copy.deepcopy(cfg)
        # A checkout's own tools merge their options unchecked.
        check_overrides(
            in_file.to_dict(), cfg.to_dict(), [key for key in cfg if key not in in_file]
        )
        notes = cls.resolve(cfg)
        resolved = copy.deepcopy(cfg)
        _skip_backbone_download(cfg)
        precision.choose_optim_wrapper(cfg)
        tuning.fuse_optimizer(cfg)
        runner = super().from_cfg(SettledConfig(cfg.to_dict(), cfg.text, cfg.filename))
        runner.given_cfg, runner.resolved_cfg = given, resolved
        runner.started = started
        for note in notes:
            runner.logger.info(note)
        return runner

    @classmethod
    def resolve(cls, cfg: Config) -> list[str]:
        """Settle what `cfg` leaves to the data and to the checkpoint, and say what was chosen."""
        if cfg.get("train_dataloader"):
            if resumed := _checkpoint_to_resume(cfg):
                checkpoint = read_checkpoint(resumed)
                resuming.keep_first_subsets(cfg, checkpoint)
                resuming.keep_first_plan(cfg, checkpoint)
            return resolve_config(cfg)
        if not cfg.get("load_from"):
            return resolve_config(cfg)
        checkpoint = read_checkpoint(cfg.load_from)
        adopted = adopt_model_settings(cfg, checkpoint["stored"], Path(cfg.load_from).expanduser())
        notes = [f"Testing with the model's own {key}={value}" for key, value in adopted.items()]
        return notes + resolve_config(cfg, classes_of(checkpoint))

    def dump_config(self) -> None:
        """Left to `train`, which first makes sure that the folder is this run's."""

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        ranks.prepare_rank(self.launcher)
        if not torch.cuda.is_available():
            reuse_freed_memory()
        super().setup_env(env_cfg)

    def build_model(self, model: nn.Module | dict[str, Any]) -> nn.Module:
        built = super().build_model(model)
        precision.keep_geometry_in_float32(built)
        keep_losses_in_float32(built)
        tuning.choose_memory_format(built)
        let_proposals_grow(built)
        return built

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if not torch.cuda.is_available():  # torch synchronises batch norm only on GPUs.
            model = revert_sync_batchnorm(model)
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
        folder = Path(self.work_dir)
        resumed = _checkpoint_to_resume(self.cfg)
        if self._resume:
            self._load_from = str(resumed) if resumed else None
            self._resume = bool(resumed)
        if not self.cfg.get("overwrite"):
            work_folder.check_is_free(folder, resumed)
        self._check_class_count(self.train_dataloader.dataset)
        with work_folder.holding(folder) if self.rank == 0 else nullcontext():
            try:
                return super().train()
            finally:  # Or an error's message would go on the bar's line.
                for hook in self.hooks:
                    if isinstance(hook, ProgressBarHook) and hasattr(hook, "bar"):
                        hook.bar.close()

    def load_or_resume(self) -> None:
        super().load_or_resume()
        if not self._testing:
            barrier()  # Every rank has read the checkpoint, which may be one that now goes.
            self._claim_folder()

    @master_only
    def _claim_folder(self) -> None:
        """Called once nothing can stop the run from starting."""
        folder, given = Path(self.work_dir), self.given_cfg
        goes_on_here = (
            self._resume and Path(str(self._load_from)).resolve().parent == folder.resolve()
        )
        if self.cfg.get("overwrite") and not goes_on_here:
            work_folder.clear_earlier_run(folder)
        # Saved as given, so that its top-level settings still take effect when it is run again.
        saved = folder / Path(given.filename or "config.py").name
        if not (given.filename and saved.resolve() == Path(given.filename).resolve()):
            given = copy.deepcopy(given)
            given.pop("overwrite", None)
            given.merge_from_dict(planned_values(given, self.cfg.to_dict()))
            with atomic_write(saved) as temporary:
                given.dump(temporary)
        if self.resolved_cfg and saved.name != work_folder.PLAIN_CONFIG:
            with atomic_write(folder / work_folder.PLAIN_CONFIG) as temporary:
                temporary.write_text(plain_config_text(self.resolved_cfg), encoding="utf-8")

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        """The config sets the length and the rates; the checkpoint, where the run had got to."""
        if not resuming.can_replay_schedule(self):
            super().resume(filename, *args, **kwargs)
            return
        super().resume(filename, resume_optimizer=False, resume_param_scheduler=False)
        checkpoint = self.__dict__.pop("_resumed")
        last_epoch = self.max_epochs + self.cfg.get("swa_epochs", 0)
        if isinstance(self.train_loop, EpochBasedTrainLoop):
            if self.epoch > last_epoch:
                raise UserError(f"{filename} is past the last epoch: raise train_cfg.max_epochs")
            # The batch or the data may have changed the length of an epoch.
            self.train_loop._iter = self.epoch * len(self.train_dataloader)
        finished = self.iter >= self.max_iters and self.epoch >= last_epoch
        resuming.check_same_data(checkpoint, filename, self, self._fingerprints, finished)
        resuming.restore_optimizer(self, checkpoint["optimizer"])
        resuming.replay_schedule(self)
        if finished:
            length = "minutes" if self.cfg.get("minutes") else "train_cfg.max_epochs"
            self.logger.warning(f"This run has finished. To train on, raise {length}")

    def prepare_test(self) -> None:
        """Check the data, load the checkpoint and, unless it may still train, fold the model."""
        self._testing = True
        if self.cfg.get("train_dataloader") and self._load_from and not self._has_loaded:
            self._rebuild_for_test()
        self._check_class_count(self.test_dataloader.dataset)
        if self._load_from and not self._has_loaded:  # A file's weights are the average already.
            self.hooks[:] = [hook for hook in self.hooks if not isinstance(hook, EMAHook)]
        self.load_or_resume()
        if self._train_dataloader is None:
            tuning.fold_for_inference(bare_model(self))

    def _rebuild_for_test(self) -> None:
        """A checkout's own test.py builds the runner as for training, before it sees the model."""
        cfg = without_training(self.given_cfg)
        for note in self.resolve(cfg):
            self.logger.info(note)
        self.cfg.model = cfg.model
        self.model = self.wrap_model(cfg.get("model_wrapper_cfg"), self.build_model(cfg.model))
        self._test_evaluator = self.test_evaluator  # It may have been given another metric.
        self._test_dataloader, self._test_loop = cfg.test_dataloader, cfg.test_cfg

    def test(self) -> dict[str, float]:
        self.prepare_test()
        for metric in self.test_evaluator.metrics:
            if isinstance(metric, OfficialMetric):
                metric.out_dir = metric.out_dir or self.log_dir
        return super().test()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Testing and resuming need every weight; fine-tuning needs those of the backbone."""
        checkpoint = read_checkpoint(filename)
        model = bare_model(self)
        loader = self.test_dataloader if self._testing else self.train_dataloader
        wanted = loader.dataset.metainfo["classes"]
        trained = classes_of(checkpoint) or wanted
        is_fine_tuning = not (self._testing or self._resume)
        if is_fine_tuning:
            checkpoint["state_dict"] = weights.match_classes(
                model, checkpoint["state_dict"], trained, wanted
            )
        elif folded(trained) != folded(wanted):
            raise wrong_classes(filename, trained, wanted)
        elif not self._testing and "optimizer" not in checkpoint:
            raise UserError(f"{filename} holds no training state; resume from an epoch_N.pth")
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        self.logger.info(f"Loading {filename}")
        if not is_fine_tuning:
            weights.load_all_weights(model, checkpoint["state_dict"], filename)
        elif fresh := weights.load_fitting_weights(model, checkpoint["state_dict"], filename):
            self.logger.info(f"Some layers start afresh: {weights.mismatch_text(fresh)}")
        _keep_plain_data(checkpoint)
        self._has_loaded = True
        if self._resume and not self._testing:
            self._resumed = checkpoint
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        work_folder.remove_unfinished_checkpoints(Path(out_dir))
        with atomic_write(Path(out_dir, filename)) as temporary:
            super().save_checkpoint(out_dir, temporary.name, *args, **kwargs)
            with temporary.open("ab") as written:  # The machine may die, not only the process.
                os.fsync(written)

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if fn_name == "before_train_epoch":
            resuming.seed_epoch(self.seed, self.epoch, self.rank)
        super().call_hook(fn_name, **kwargs)
        if fn_name == "before_save_checkpoint":
            kwargs["checkpoint"]["fingerprints"] = self._fingerprints
            _keep_plain_data(kwargs["checkpoint"])

    @cached_property
    def _fingerprints(self) -> list[int]:
        return resuming.image_fingerprints(self.train_dataloader.dataset.metainfo)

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
        for head in class_heads(self.cfg.model):
            if head["num_classes"] != len(classes):
                raise UserError(
                    f"the config has num_classes={head['num_classes']}, but the dataset has "
                    f"{len(classes)}: {', '.join(classes)}. Set that number, or None"
                )


def _skip_backbone_download(cfg: Config) -> None:
    """MMEngine would fetch ImageNet weights only to replace them with the checkpoint's."""
    backbone = cfg.model.get("backbone") or {}
    init = backbone.get("init_cfg")
    starts_from_file = cfg.get("load_from") or _checkpoint_to_resume(cfg)
    if starts_from_file and isinstance(init, dict) and init.get("type") == "Pretrained":
        backbone["init_cfg"] = None


def _checkpoint_to_resume(cfg: Config) -> Path | None:
    if not cfg.get("resume"):
        return None
    if cfg.get("load_from"):
        return Path(cfg.load_from).expanduser()
    checkpoints = work_folder.checkpoints_in(Path(cfg.work_dir))
    return checkpoints[-1] if checkpoints else None


def _keep_plain_data(checkpoint: dict[str, Any]) -> None:
    """Drop the logged history: it is pickled objects, which safe loaders refuse."""
    if hub := checkpoint.get("message_hub"):
        hub["log_scalars"] = {}
        hub["runtime_info"].pop("eta", None)
        hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
