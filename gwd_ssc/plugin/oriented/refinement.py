"""R3Det's feature refinement module."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from mmrotate.models.layers import FRM
from torch import Tensor

from gwd_ssc.ops import sample_at_centres


@MODELS.register_module()
class FeatureRefinement(FRM):
    """`FRM`, reading each box's features at its centre (x, y), where the stock one reads (y, x).

    The parameters have the same names, but weights trained with one do not suit the other.
    `transposed` reads as the stock one does, for MMRotate's published weights.
    """

    def __init__(self, transposed: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.transposed = transposed

    def forward(self, x: Sequence[Tensor], anchors: Sequence[Sequence[Tensor]]) -> list[Tensor]:
        levels = zip(x, zip(*anchors, strict=True), self.strides, strict=True)
        return [self._refine(level, torch.stack(boxes), stride) for level, boxes, stride in levels]

    def _refine(self, level: Tensor, boxes: Tensor, stride: int) -> Tensor:
        mixed = self.conv_5_1(self.conv_1_5(level)) + self.conv_1_1(level)
        centres = boxes[..., :2].unflatten(1, level.shape[-2:])
        centres = centres.flip(-1) if self.transposed else centres
        return level + mixed + sample_at_centres(mixed, centres, stride)
