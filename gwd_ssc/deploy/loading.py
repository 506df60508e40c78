"""From a model file, or a config and a checkpoint, to a detector that is ready to predict."""

import copy
import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmcv.transforms import Compose
from mmengine import Config, ConfigDict, DefaultScope
from mmengine.model import BaseModel
from mmengine.registry import MODELS

from gwd_ssc.deploy import stored
from gwd_ssc.deploy.exported import ExportedNetwork
from gwd_ssc.engine import checkpoints, precision, tuning
from gwd_ssc.engine.config import complete, sections
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import Scale, check_scales

StrPath = str | os.PathLike[str]

# What an exported graph leaves open.
_ONNX_OPTIONS = (
    *("model.test_scales", "model.test_cfg.score_thr", "model.test_cfg.rcnn.score_thr"),
    *("tiling.sizes", "tiling.overlap"),
)


@dataclass
class Trained:
    """A detector in evaluation mode.

    Attributes:
        settings: as a model file stores them.
        pipeline: the steps of the test pipeline between loading an image and packing it.
    """

    path: Path
    settings: dict[str, Any]
    model: BaseModel
    pipeline: Compose

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.settings["classes"])

    @property
    def scale(self) -> Scale:
        """The largest scale at which the network sees an image."""
        resizes = [step["scale"] for step in sections(self.settings["test_pipeline"], "scale")]
        scales = self.settings["model"].get("test_scales") or resizes[-1:] or [(1024, 1024)]
        check_scales(scales)
        return max(scales, key=min)

    @property
    def finds_text(self) -> bool:
        return "postprocessor" in self.settings["model"].get("roi_head", {})

    @property
    def max_iou(self) -> float:
        """The overlap above which the model itself takes two detections for one object."""
        model = self.settings["model"]
        if self.finds_text:
            return model["roi_head"]["postprocessor"]["threshold"]
        return model["test_cfg"].get("rcnn", model["test_cfg"])["nms"]["iou_threshold"]


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def load_model(
    path: StrPath,
    cfg: Config | None = None,
    options: Mapping[str, Any] | None = None,
    device: str = "cpu",
) -> Trained:
    """The model that `cfg` describes or, without one, that the file does.

    Args:
        options: settings to override, under dotted keys such as 'model.test_scales'.
    """
    path = Path(path).expanduser()
    return _build(path, _read(path), cfg, options or {}, device)


def load_member(path: StrPath, cfg: Config) -> Trained:
    """One of the models that `cfg` tests. A file that describes its own network keeps that."""
    path = Path(path).expanduser()
    file = _read(path)
    if not file.get("settings", {}).get("model"):
        return _build(path, file, cfg, {}, default_device())
    tested = settings_of(cfg)["model"]
    if ("roi_head" in tested) != ("roi_head" in file["settings"]["model"]):
        raise UserError(f"{path} is another kind of detector than this config's")
    options = {"model.test_scales": tested.get("test_scales")}
    if "network" not in file:
        options["model.test_cfg"] = tested["test_cfg"]
        if "roi_head" in tested:
            postprocessor = tested["roi_head"]["postprocessor"]
            options["model.roi_head.postprocessor"] = {**postprocessor, "_delete_": True}
    return _build(path, file, None, options, default_device())


def settings_of(cfg: Config) -> dict[str, Any]:
    """What a model file stores of a config. The config's dataset need not exist."""
    tested_on = (cfg.get("test_dataloader") or {}).get("dataset", {})
    cfg = copy.deepcopy(cfg)
    cfg.merge_from_dict(dict.fromkeys(("train_dataloader", "val_dataloader", "test_dataloader")))
    cfg.stored = {
        "default_scope": cfg.get("default_scope"),
        "model": cfg.model,
        "test_pipeline": tested_on.get("pipeline"),
        "tiling": tested_on.get("tiling"),
    }
    complete(cfg)
    return cfg.stored.to_dict()


def _read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() != ".onnx":
        return checkpoints.read_checkpoint(path)
    network = ExportedNetwork(path)
    meta = {"dataset_meta": {"classes": network.settings.get("classes")}}
    return {"network": network, "settings": network.settings, "meta": meta}


def _build(
    path: Path, file: dict[str, Any], cfg: Config | None, options: Mapping[str, Any], device: str
) -> Trained:
    if "network" in file and (cfg or set(options) - set(_ONNX_OPTIONS)):
        raise UserError(f"{path} takes no config, and only the options {', '.join(_ONNX_OPTIONS)}")
    importlib.import_module("mmdet.models")
    with checkpoints.reading(path):
        settings = _settings(path, file, cfg, options)
        parts = settings["model"], settings["test_pipeline"]
        if cfg is None:
            parts = _vetted(path, settings)
        with DefaultScope.overwrite_default_scope(settings["default_scope"]):
            model, pipeline = MODELS.build(ConfigDict(parts[0])), Compose(parts[1])
    if "network" in file:
        file["network"].take_over(model)
        return Trained(path, settings, model.eval(), pipeline)
    weights = file["state_dict"]
    if wrong := checkpoints.unfilled(model, weights) + sorted(weights.keys() - model.state_dict()):
        raise UserError(f"{path} does not fit the model: {checkpoints.describe(wrong)}")
    model.load_state_dict(weights, strict=False)
    precision.keep_geometry_in_float32(model)
    tuning.fold_for_inference(model.eval())
    return Trained(path, settings, model.to(device), pipeline)


def _settings(
    path: Path, file: dict[str, Any], cfg: Config | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    settings = {**file.get("settings", {}), **(settings_of(cfg) if cfg else {})}
    if not settings.get("model") or settings.get("test_pipeline") is None:
        raise UserError(f"{path} does not describe its model: give its config too")
    if unknown := [key for key in options if not key.startswith(("model.", "tiling."))]:
        raise UserError(f"without a config, options start with model. or tiling.: {unknown[0]}")
    merged = Config({"model": settings["model"], "tiling": settings.get("tiling") or {}})
    merged.merge_from_dict(dict(options))
    settings.update(stored.for_testing(merged.to_dict()))
    classes = checkpoints.classes_of(file) or (cfg and cfg.get("classes"))
    if not classes:
        raise UserError(f"{path} names no classes: add --cfg-options classes=[NAME,...]")
    settings["classes"] = [classes] if isinstance(classes, str) else list(map(str, classes))
    heads = {key: part for key, part in settings["model"].items() if key != "rpn_head"}
    for head in sections(heads, "num_classes"):
        if head["num_classes"] not in (None, len(settings["classes"])):
            raise UserError(f"{path} names {len(classes)} classes, not {head['num_classes']}")
        head["num_classes"] = len(settings["classes"])
    settings["test_pipeline"] = [
        step
        for step in settings["test_pipeline"]
        if not step["type"].rpartition(".")[2].startswith(("Load", "ConvertBoxType", "Pack"))
    ]
    return settings


def _vetted(path: Path, settings: dict[str, Any]) -> Any:
    try:
        if settings["default_scope"] not in stored.SCOPES:
            raise ValueError(f"the scope {settings['default_scope']!r}")
        return stored.vetted([settings["model"], settings["test_pipeline"]])
    except ValueError as error:
        raise UserError(
            f"{path} asks for {error}, which a model file may not. Give its config, if you trust it"
        ) from None
