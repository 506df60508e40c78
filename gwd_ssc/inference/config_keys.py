"""Between a model's description and the keys of a config. No other module knows both."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import check_scales
from gwd_ssc.inference.description import (
    ORIENTED,
    TEXT,
    Description,
    Normalisation,
    Resize,
    Thresholds,
    Tiling,
)
from gwd_ssc.io.levels import PixelRule
from gwd_ssc.settings import flatten, merged, sections_with, unknown_setting

# Steps of a test pipeline that leave the pixels as they are.
_PASSIVE_STEPS = ("Load", "ConvertBoxType", "ConvertMask2BoxType", "Pack")
_TRAINING_ONLY = ("init_cfg", "pretrained", "train_cfg", "batch_augments")
_IMAGE_OPTIONS = (
    *("image_scale", "tiling", "tiling.sizes", "tiling.overlap", "tiling.above"),
    *("pixels.bands", "pixels.limits", "model.test_scales"),
)
_TASK_OPTIONS = {
    ORIENTED: tuple(
        f"model.test_cfg.{key}" for key in ("score_thr", "nms.iou_threshold", "max_per_img")
    ),
    TEXT: (
        "model.test_cfg.rcnn.score_thr",
        *(
            f"model.roi_head.postprocessor.{key}"
            for key in ("type", "threshold", "over", "mask_thr")
        ),
    ),
}


def describe_model(
    model: Mapping[str, Any],
    test_dataset: Mapping[str, Any],
    classes: Sequence[str],
    default_scope: str | None,
) -> Description:
    """From the `model` and the test dataset of a config in which nothing is left to resolve."""
    return Description(
        **_model_fields(model),
        **_dataset_fields(test_dataset),
        classes=classes,
        resize=_resize_of(test_dataset["pipeline"]),
        default_scope=default_scope,
        model=without_training_parts(model),
    )


def class_heads(model: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The parts of a model's config whose `num_classes` is the dataset's."""
    without_rpn = {name: part for name, part in model.items() if name != "rpn_head"}
    return list(sections_with(without_rpn, "num_classes"))


def settings_for_testing(description: Description) -> dict[str, Any]:
    """The dotted keys that make a config test the model as it describes itself."""
    model = description.model
    thresholds = {
        "model.test_cfg": model["test_cfg"],
        "model.roi_head.postprocessor": model.get("roi_head", {}).get("postprocessor", {}),
    }
    return {
        "image_scale": description.resize.scale,
        "model.test_scales": description.scales or None,
        **flatten(_image_settings(description)),
        **flatten(thresholds),
    }


def _open_keys(task: str) -> tuple[str, ...]:
    """The keys that any model of this task leaves open, an exported one included."""
    return *_IMAGE_OPTIONS, *_TASK_OPTIONS[task]


def with_options(
    description: Description, options: Mapping[str, Any], exported: bool
) -> Description:
    """The description with a user's `model.`, `tiling.` and `pixels.` settings."""
    open_keys = _open_keys(description.task)
    for key in options:
        if key in open_keys:
            continue
        if exported:
            raise UserError(
                f"an ONNX file takes only the options {', '.join(open_keys)}: got {key}"
            )
        if not key.startswith("model."):
            raise unknown_setting(key, [*open_keys, *flatten({"model": description.model})])
    if not options:
        return description
    settings = {"model": description.model, **_image_settings(description)}
    if "tiling.sizes" in options:  # The overlap of other tiles need not fit these.
        settings["tiling"]["overlap"] = None
    settings = merged(settings, options)
    before, after = _model_fields(description.model), _model_fields(settings["model"])
    changed = {name: value for name, value in after.items() if value != before[name]}
    if "model.test_cfg.score_thr" in options:  # The user's threshold then holds for every class.
        changed["class_scores"] = None
    if "image_scale" in options:
        resize, scale = description.resize, options["image_scale"]
        check_scales([scale])
        changed |= _scales_following(description, options)
        pads_to_scale = resize.pad_to is not None and resize.pad_to == resize.scale
        pad_to = scale if pads_to_scale else resize.pad_to
        changed["resize"] = replace(resize, scale=scale, pad_to=pad_to)
    return replace(description, **changed, **_dataset_fields(settings), model=settings["model"])


def _scales_following(description: Description, options: Mapping[str, Any]) -> dict[str, Any]:
    """Test scales that begin at the model's `image_scale` move with it, or it would do nothing."""
    old, scales = description.resize.scale, description.scales
    if "model.test_scales" in options or not (old and scales and list(scales[0]) == list(old)):
        return {}
    factor = max(options["image_scale"]) / max(old)
    return {"scales": [[round(side * factor) for side in scale] for scale in scales]}


def _image_settings(description: Description) -> dict[str, Any]:
    return {"tiling": asdict(description.tiling), "pixels": description.pixels._asdict()}


def _dataset_fields(dataset: Mapping[str, Any]) -> dict[str, Any]:
    tiling = dataset.get("tiling") or {}
    sizes = tiling.get("sizes")
    sizes = [sizes] if isinstance(sizes, int) else sizes
    return {
        "tiling": Tiling(sizes, tiling.get("overlap"), tiling.get("above")),
        "pixels": PixelRule.from_settings(dataset.get("pixels")),
    }


def _model_fields(model: Mapping[str, Any]) -> dict[str, Any]:
    test_cfg = model["test_cfg"]
    if postprocessor := model.get("roi_head", {}).get("postprocessor"):
        by_boxes = postprocessor["type"] == "BoxNMS"
        task = TEXT
        thresholds = Thresholds(
            score=test_cfg["rcnn"]["score_thr"],
            overlap=postprocessor["threshold"],
            overlap_of="boxes" if by_boxes else postprocessor.get("over", "smaller"),
            mask=postprocessor.get("mask_thr", 0.5),
        )
    else:
        last_stage = test_cfg.get("rcnn", test_cfg)
        limit = last_stage.get("max_per_img")
        task = ORIENTED
        thresholds = Thresholds(
            score=last_stage["score_thr"],
            overlap=last_stage["nms"]["iou_threshold"],
            max_detections=None if limit == -1 else limit,
        )
    return {
        "task": task,
        "scales": model.get("test_scales") or [],
        "normalisation": _normalisation_of(model["data_preprocessor"]),
        "thresholds": thresholds,
    }


def _normalisation_of(preprocessor: Mapping[str, Any]) -> Normalisation:
    # A pipeline gives blue first, and either flag reverses that.
    is_reversed = preprocessor.get("bgr_to_rgb") or preprocessor.get("rgb_to_bgr")
    return Normalisation(
        mean=preprocessor.get("mean") or [0, 0, 0],
        std=preprocessor.get("std") or [1, 1, 1],
        channels="rgb" if is_reversed else "bgr",
        pad_multiple=preprocessor.get("pad_size_divisor", 1),
        pad_value=preprocessor.get("pad_value", 0),
    )


def _resize_of(pipeline: Sequence[Mapping[str, Any]]) -> Resize:
    resize = Resize()
    for step in pipeline:
        kind = step["type"].rpartition(".")[2]
        if kind == "Resize" and step.get("scale") and resize == Resize():
            resize = Resize(step["scale"], step.get("keep_ratio", False))
        elif kind == "Pad" and step.get("size"):
            value = step.get("pad_val", 0)
            value = value.get("img", 0) if isinstance(value, Mapping) else value
            colour = value[::-1] if isinstance(value, Sequence) else [value] * 3
            resize = replace(resize, pad_to=step["size"], pad_colour=colour)
        elif not kind.startswith(_PASSIVE_STEPS):
            raise UserError(
                f"the test pipeline has the step {step['type']!r}, which a model file may not. "
                "Prediction knows one Resize to a scale, and a Pad to a size"
            )
    return resize


def without_training_parts(node: Any) -> Any:
    """A copy of part of a config, with None for what only training needs."""
    if isinstance(node, Mapping):
        return {
            key: None if key in _TRAINING_ONLY else without_training_parts(value)
            for key, value in node.items()
        }
    if isinstance(node, list | tuple):
        return type(node)(map(without_training_parts, node))
    return copy.copy(node)
