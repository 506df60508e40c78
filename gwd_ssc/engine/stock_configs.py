"""MMRotate's own configs: as they are, or with any folder in the place of their dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config
from mmengine.registry import MODELS

from gwd_ssc.inference.config_keys import class_heads
from gwd_ssc.settings import flatten, sections_with
from gwd_ssc.shipped import CONFIGS

# A stock head has no value for "no limit": it takes -1 to mean all but one.
NO_LIMIT = 1_000_000
_ZOO_LIMIT = 2000
_PLUGIN = "gwd_ssc.plugin"
_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
_READING_STEPS = ("LoadImageFromFile", "LoadAnnotations", "ConvertMask2BoxType")
_RECORDING_HOOKS = {"model_file": {"type": "ModelFileHook"}, "report": {"type": "ReportHook"}}


def is_stock(cfg: Config) -> bool:
    """Whether a config is MMRotate's and reads none of our datasets."""
    our_datasets = sections_with([cfg.get(name) for name in _LOADERS], "split")
    return cfg.get("default_scope") == "mmrotate" and not any(our_datasets)


def add_recording(cfg: Config) -> None:
    """Have training write a model file and a report. Nothing that it computes changes."""
    imports = (cfg.get("custom_imports") or {}).get("imports", [])
    imports = [imports] if isinstance(imports, str) else imports
    cfg.merge_from_dict({"custom_imports.imports": list(dict.fromkeys([*imports, _PLUGIN]))})
    cfg.default_hooks = {**_RECORDING_HOOKS, **(cfg.get("default_hooks") or {})}
    # A base such as "mmrotate::…" marks its sections with the scope that they have anyway.
    for section in list(sections_with(dict(cfg), "_scope_")):
        if section["_scope_"] in (None, cfg.default_scope):
            del section["_scope_"]


def lifted_limits(model: Mapping[str, Any], limit: int = _ZOO_LIMIT) -> dict[str, int]:
    """The options that stop each limit of this value from cutting a stock model's detections."""
    if model["type"] in MODELS.module_dict:  # One of ours, so the limits are the user's own.
        return {}
    return {
        key: NO_LIMIT
        for key, value in flatten({"model.test_cfg": model.get("test_cfg") or {}}).items()
        if key.endswith(("nms_pre", "max_per_img")) and ".rpn." not in key and value == limit
    }


def for_any_folder(stock: Config) -> Config:
    """The stock network, schedule and augmentation, with the data settings of a `_custom` config.

    `tile_size` is set if the zoo trains this config on tiles.
    """
    data = Config.fromfile(CONFIGS / "_base_/datasets/oriented_custom.py")
    runtime = Config.fromfile(CONFIGS / "_base_/runtime.py").to_dict()
    own = stock.to_dict()
    settings = {**runtime, **own, **data.to_dict()}
    stock_hooks = {k: hook for k, hook in own["default_hooks"].items() if k != "visualization"}
    settings["default_hooks"] = {**runtime["default_hooks"], **stock_hooks}
    cfg = Config(settings, cfg_text=f"{stock.text}\n{data.text}", filename=stock.filename)

    test_steps = _pipeline_in(own.get("test_dataloader"))
    scale = next((step["scale"] for step in test_steps if step.get("scale")), None)
    cfg.image_scale = scale and tuple(scale)
    resizing = [step for step in test_steps if not _is_one_of(step, ("ConvertBoxType", "Inputs"))]
    cfg.test_pipeline = [{"type": "LoadImage"}, *_adapted(resizing, scale), cfg.test_pipeline[-1]]
    if train_steps := _pipeline_in(own.get("train_dataloader")):
        cfg.train_pipeline = _training_pipeline(train_steps, scale)
        cfg.train_dataloader.batch_size = own["train_dataloader"].get("batch_size", 1)
    for hook in sections_with(cfg.get("custom_hooks"), "switch_pipeline"):
        hook["switch_pipeline"] = _training_pipeline(hook["switch_pipeline"], scale)
    # MMRotate's classes for this layout read only what its img_split.py has cut.
    if scale and str(own.get("dataset_type")).startswith("DOTA"):
        cfg.tile_size = max(scale)

    for head in class_heads(cfg.model):
        head["num_classes"] = None
    if preprocessor := cfg.model.get("data_preprocessor"):
        preprocessor.setdefault("pad_size_divisor", 32)  # RTMDet-R counts on its one size.
    cfg.merge_from_dict(lifted_limits(cfg.model))
    return cfg


def _pipeline_in(loader: Any) -> list[dict[str, Any]]:
    return next((dataset["pipeline"] for dataset in sections_with(loader, "pipeline")), [])


def _training_pipeline(steps: Sequence[dict[str, Any]], scale: Any) -> list[dict[str, Any]]:
    return [
        {"type": "LoadImage"},
        {"type": "mmdet.LoadAnnotations", "box_type": "qbox"},
        {"type": "ConvertBoxType", "box_type_mapping": {"gt_bboxes": "rbox"}},
        *_adapted([step for step in steps if not _is_one_of(step, ("ConvertBoxType",))], scale),
    ]


def _adapted(steps: Sequence[dict[str, Any]], scale: Any) -> list[dict[str, Any]]:
    """The steps that read no file, with `scale` left to `image_scale` and no class by number."""
    return [
        {
            key: "$image_scale" if scale and value == scale else value
            for key, value in step.items()
            if key != "rect_obj_labels"
        }
        for step in steps
        if not _is_one_of(step, _READING_STEPS)
    ]


def _is_one_of(step: Mapping[str, Any], endings: tuple[str, ...]) -> bool:
    return step["type"].endswith(endings)
