"""RoIAlign without a compiled kernel."""

from collections.abc import Sequence
from typing import Any

from mmdet.models import SingleRoIExtractor
from mmengine.registry import MODELS
from torch import Tensor, nn

from gwd_ssc.ops.deform_roi_pool import deform_roi_pool, pyramid_roi_align


class _RoIAlign(nn.Module):
    def __init__(self, stride: int, output_size: int, sampling_ratio: int = 2) -> None:
        super().__init__()
        if sampling_ratio < 1:
            raise ValueError(f"sampling_ratio must be at least 1, got {sampling_ratio}")
        self.output_size = (output_size, output_size)
        self.settings = output_size, 1 / stride, sampling_ratio

    def forward(self, features: Tensor, rois: Tensor) -> Tensor:
        return deform_roi_pool(features, rois, None, *self.settings)


@MODELS.register_module()
class RoIAlignExtractor(SingleRoIExtractor):
    """`SingleRoIExtractor` with the same values, several times faster on the CPU.

    The compiled kernels use one thread and walk the channels one by one. `roi_layer` holds
    `output_size` and a fixed `sampling_ratio`.
    """

    def build_roi_layers(self, layer_cfg: dict[str, Any], featmap_strides: list[int]) -> nn.Module:
        return nn.ModuleList(_RoIAlign(stride, **layer_cfg) for stride in featmap_strides)

    def forward(
        self, feats: Sequence[Tensor], rois: Tensor, roi_scale_factor: float | None = None
    ) -> Tensor:
        # To copy the pyramid of a whole image costs more than to wait once for each level.
        if not self.training or roi_scale_factor is not None:
            return super().forward(feats, rois, roi_scale_factor)
        size, _, samples = self.roi_layers[0].settings
        levels = self.map_roi_levels(rois, len(feats))
        strides = self.featmap_strides[: len(feats)]
        return pyramid_roi_align(feats, strides, rois, levels, size, samples)
