"""Fitting a config's backbone and neck together: for a timm network's name, or for new levels."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config

from gwd_ssc.errors import UserError
from gwd_ssc.plugin.timm_backbone import fitting_backbone


def use_named_backbone(cfg: Config) -> None:
    """Also fit the neck and the normalisation to it. The name may end in a tag of its weights."""
    if not cfg.get("backbone"):
        return
    if not (cfg.model.get("neck") or {}).get("type", "").endswith("FPN"):
        raise UserError("the setting backbone needs a detector with an FPN")
    full_name = str(cfg.backbone).removeprefix("timm/")
    name = full_name.partition(".")[0]
    strides = backbone_strides(cfg.model.backbone)
    built = fitting_backbone(name, strides)
    weights = {"type": "PretrainedBackbone", "checkpoint": f"timm/{full_name}"}
    cfg.model.backbone = {
        "type": "TimmBackbone",
        "name": name,
        "strides": strides,
        "sizing": built.sizing,
        "init_cfg": cfg.model.backbone.get("init_cfg") and weights,
    }
    cfg.model.neck.in_channels = built.channels
    cfg.model.data_preprocessor.update(_normalisation_of(full_name))
    cfg.backbone = None  # It has done its work, and a saved config may now be edited.


def fit_pyramid(cfg: Config) -> None:
    """Make a RetinaNet's backbone and neck give a level at each of its anchors' strides."""
    levels = cfg.model.bbox_head.anchor_generator.strides
    strides = [stride for stride in levels if stride <= 32]
    backbone, neck = cfg.model.backbone, cfg.model.neck
    if backbone.type == "TimmBackbone":
        if list(backbone.strides) != strides:
            backbone.strides = strides
            neck.in_channels = fitting_backbone(backbone.name, strides).channels
    else:  # Each stage of a ResNet doubles the stride and the width.
        backbone.out_indices = tuple(stride.bit_length() - 3 for stride in strides)
        neck.in_channels = [neck.in_channels[-1] * stride // 32 for stride in strides]
    neck.num_outs = len(levels)


def backbone_strides(backbone: Mapping[str, Any]) -> Sequence[int]:
    if backbone["type"] == "TimmBackbone":
        return backbone.get("strides", (8, 16, 32))
    return [4 << stage for stage in backbone.get("out_indices", range(4))]


def _normalisation_of(full_name: str) -> dict[str, list[float]]:
    import timm

    try:
        trained = timm.get_pretrained_cfg(full_name)
    except RuntimeError as error:  # An unknown tag.
        raise UserError(str(error)) from None
    if trained is None:
        return {}
    return {
        key: [round(255 * part, 3) for part in getattr(trained, key)] for key in ("mean", "std")
    }
