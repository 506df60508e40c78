"""Any timm network with feature maps, as a backbone."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule, initialize
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import interpolate

from gwd_ssc.errors import UserError

# How each family is told to take images of any size. A model file may choose one, and may give
# timm nothing else: other arguments name files and addresses.
_SIZINGS: dict[str, dict[str, Any]] = {
    "convolutional": {},
    "patches": {"dynamic_img_size": True, "dynamic_img_pad": True},
    "windows": {"strict_img_size": False},
}
# A batch of a few small views is a poor sample, so batch norm averages over many.
_MOMENTUM = 0.02
_TRIAL_SHAPE = 1, 3, 160, 288


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """Gives a map at each of `strides`. One that the network lacks is resized from the nearest.

    Args:
        name: of the architecture, without the tag of its weights.
        sizing: how it takes images of any size. `fitting_backbone` finds that out.
    """

    def __init__(
        self,
        name: str,
        strides: Sequence[int] = (8, 16, 32),
        sizing: str = "convolutional",
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.name, self.strides, self.sizing = name, strides, sizing
        info = _create(name, sizing).feature_info.info
        reductions = [level["reduction"] for level in info]
        wanted = [_deepest_near(reductions, stride) for stride in strides]
        self.out_indices = sorted(set(wanted))
        self.sources = [self.out_indices.index(index) for index in wanted]
        self.is_resized = [
            reductions[i] != stride for i, stride in zip(wanted, strides, strict=True)
        ]
        self.channels = [info[index]["num_chs"] for index in wanted]
        self.network = _create(name, sizing, out_indices=self.out_indices)
        self.has_channels_last = str(getattr(self.network, "output_fmt", "")).endswith("NHWC")
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = _MOMENTUM

    def init_weights(self) -> None:
        """MMEngine would next call timm's method of this name, where it has one, and undo it."""
        if self.init_cfg:
            initialize(self, self.init_cfg)

    def classifier(self) -> nn.Module:
        """The whole network but its last layer, with random weights, under timm's own names."""
        return _create(self.name, self.sizing, features_only=False, num_classes=0)

    def load_classifier_weights(self, weights: dict[str, Tensor]) -> None:
        """timm renames layers as it cuts a classifier down to its maps, so it loads them itself."""
        source = {"state_dict": weights, "hf_hub_id": "", "url": "", "custom_load": False}
        options: dict[str, Any] = {"pretrained": True, "pretrained_cfg_overlay": source}
        # It would warn of the classifier's own layers, which a backbone never has.
        logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
        trained = _create(self.name, self.sizing, out_indices=self.out_indices, **options)
        self.network.load_state_dict(trained.state_dict())

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.network(images)
        levels = []
        for source, stride, is_resized in zip(
            self.sources, self.strides, self.is_resized, strict=True
        ):
            level = maps[source].permute(0, 3, 1, 2) if self.has_channels_last else maps[source]
            if is_resized:
                size = [(side + stride - 1) // stride for side in images.shape[2:]]
                level = interpolate(level, size, mode="bilinear")
            levels.append(level)
        return tuple(levels)


def fitting_backbone(name: str, strides: Sequence[int]) -> TimmBackbone:
    """With random weights, and the first sizing under which it takes an image of an odd size."""
    causes = []
    for sizing in _SIZINGS:
        try:
            backbone = TimmBackbone(name, strides, sizing).eval()
            with torch.no_grad():
                backbone(torch.zeros(_TRIAL_SHAPE))
        except (AssertionError, AttributeError, RuntimeError, TypeError) as error:
            causes.append(str(error).partition("\n")[0])
        else:
            return backbone
    raise UserError(f"timm's {name} gives no feature maps of images of any size: {causes[0]}")


def _create(name: str, sizing: str, features_only: bool = True, **options: Any) -> Any:
    import timm  # It takes a second, and the ResNets do without it.

    if name not in timm.list_models():
        raise UserError(f"timm has no network {name!r}: see timm.list_models()")
    return timm.create_model(name, features_only=features_only, **_SIZINGS[sizing], **options)


def _deepest_near(reductions: Sequence[int], stride: int) -> int:
    def mismatch(index: int) -> float:
        return max(reductions[index] / stride, stride / reductions[index])

    return min(reversed(range(len(reductions))), key=mismatch)
