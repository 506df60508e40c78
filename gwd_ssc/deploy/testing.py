"""Scoring stored models on a config's test set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmdet.structures import SampleList
from mmengine import Config
from mmengine.runner import Runner
from mmengine.structures import InstanceData
from torch import nn

from gwd_ssc import data
from gwd_ssc.deploy.torch_backend import load_torch_model
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.engine.data_settings import folded, resolve_config, wrong_classes
from gwd_ssc.engine.model_settings import (
    describe_config,
    keys_set_by_user,
    testing_settings_in,
    training_image_sizes,
)
from gwd_ssc.engine.runner import DetectorRunner, without_training
from gwd_ssc.engine.stock_configs import is_stock
from gwd_ssc.errors import UserError
from gwd_ssc.inference.cutouts import largest_whole_side
from gwd_ssc.inference.description import Description
from gwd_ssc.inference.ensemble import Ensemble
from gwd_ssc.inference.model import Model, is_exported, load_model
from gwd_ssc.inference.model_file import blaming_file, to_description
from gwd_ssc.inference.result import Result
from gwd_ssc.io.levels import DEFAULT_RULE
from gwd_ssc.plugin.datasets import DATASET_TYPES
from gwd_ssc.plugin.metric import SavePredictions
from gwd_ssc.settings import is_within

_META_KEYS = ("img_id", "img_path", "exif", "pixel_rule", "tile", "ori_shape", "img_shape")
_WHOLE_IMAGES = [{"type": "LoadImage"}, {"type": "mmdet.PackDetInputs", "meta_keys": _META_KEYS}]


def build_test_runner(
    cfg: Config, models: str | Sequence[str], show_dir: str | None = None, out: str | None = None
) -> Runner:
    """A runner that can only test, and so needs none of the training data.

    One PyTorch model runs in the config's own loop. An ensemble, an ONNX file, and images that
    `predict` would tile of its own accord, all go through `predict`'s code.
    """
    paths = [models] if isinstance(models, str) else list(models)
    cfg = without_training(cfg)
    cfg.load_from = paths[0]
    if show_dir:
        cfg.default_hooks.visualization.update(draw=True, test_out_dir=show_dir)
    if len(paths) > 1 or is_exported(paths[0]) or _has_scenes(cfg):
        runner = _EnsembleRunner.of(cfg, [Path(path).expanduser() for path in paths])
    else:
        runner = build_runner(cfg)
    if out:
        runner.test_evaluator.metrics.append(SavePredictions(out))
    return runner


def _has_scenes(cfg: Config) -> bool:
    """Whether a user's own test set has an image far larger than the model's training images."""
    image_sizes = training_image_sizes(cfg, read_checkpoint(cfg.load_from)["stored"])
    if not image_sizes:
        return False
    resolved = without_training(cfg)
    DetectorRunner.resolve(resolved)
    dataset = resolved.test_dataloader.dataset
    label_format = DATASET_TYPES.get(dataset.type)
    if label_format is None:
        return False
    # A benchmark's own config says how to test it. A stock config knows only ready-cut tiles.
    if data.LABEL_FORMATS[label_format].protocol and "tile_size" not in cfg:
        return False
    if (dataset.get("tiling") or {}).get("sizes"):
        return False
    description = describe_config(resolved, dataset.classes or ())
    description = replace(description, image_sizes=image_sizes)
    records = data.load_split(
        label_format, dataset.data_root, dataset.split, dataset.classes
    ).records
    limit = largest_whole_side(description)
    return any(max(data.image_size(str(record.image))) > limit for record in records)


class _EnsembleRunner(DetectorRunner):
    """Tests an `Ensemble` in the place of the config's model."""

    @classmethod
    def of(cls, given: Config, paths: Sequence[Path]) -> "_EnsembleRunner":
        if is_stock(given):
            raise UserError(
                "an ensemble or an ONNX file is scored on our datasets: add "
                "--cfg-options data_root=FOLDER"
            )
        description = _load_member(paths[0], given, "cpu").description
        cfg = without_training(given)
        cfg.custom_hooks = None  # A stock one may look into the model.
        notes = resolve_config(cfg, description.classes)
        # Each model cuts and scales the images for itself.
        dataset = cfg.test_dataloader.dataset
        dataset.update(pipeline=_WHOLE_IMAGES, tiling=None, pixels=description.pixels._asdict())
        runner = super(DetectorRunner, cls).from_cfg(cfg)
        for note in notes:
            runner.logger.info(note)
        wanted = runner.test_dataloader.dataset.metainfo["classes"]
        if folded(wanted) != folded(description.classes):
            raise wrong_classes(paths[0], description.classes, wanted)
        # Only now does each rank know its GPU.
        device = f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else None
        runner.model.load([_load_member(path, given, device) for path in paths])
        return runner

    def build_model(self, model: Any) -> nn.Module:
        return _EnsembleModule()

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        return model

    def prepare_test(self) -> None:
        self._testing = self._has_loaded = True


class _EnsembleModule(nn.Module):
    """What MMEngine's test loop asks of a model."""

    def load(self, models: Sequence[Model]) -> None:
        # The loader has chosen the bands and limits already.
        plain = [
            m._replace(description=replace(m.description, pixels=DEFAULT_RULE)) for m in models
        ]
        self.ensemble = Ensemble(plain, min_score=0, per_class=True)

    def test_step(self, batch: dict[str, Any]) -> SampleList:
        images = [pixels.flip(0).permute(1, 2, 0).numpy() for pixels in batch["inputs"]]
        samples = batch["data_samples"]
        for sample, image in zip(samples, images, strict=True):
            sample.pred_instances = self._instances(self.ensemble(image))
        return samples

    def _instances(self, result: Result) -> InstanceData:
        labels = [self.ensemble.classes.index(name) for name in result.names]
        return InstanceData(
            polygons=result.polygons,
            scores=torch.from_numpy(result.scores),
            labels=torch.tensor(labels, dtype=torch.long),
        )


def _load_member(path: Path, cfg: Config, device: str | None) -> Model:
    """A file that describes its own network keeps that, and takes the user's test settings."""
    amp = cfg.test_cfg.get("fp16")
    own = _description_in(path)
    if own is None:
        return load_torch_model(path, cfg, {}, device, bool(amp))
    if own.task != describe_config(cfg, own.classes).task:
        raise UserError(f"{path} is another kind of detector than this config's")
    users_keys = keys_set_by_user(cfg, own)
    options = {
        key: value
        for key, value in testing_settings_in(cfg).items()
        if is_within(key, users_keys) and not key.startswith(("tiling.cache_dir", "tiling.workers"))
    }
    return load_model(path, None, options, device, amp)


def _description_in(path: Path) -> Description | None:
    if is_exported(path):
        return load_model(path, device="cpu").description
    with blaming_file(path):
        return to_description(read_checkpoint(path)["stored"], path)
