"""The parts of the paper's single-level network: RPN on stage 4, deformable pooling on stage 5."""

from collections.abc import Sequence

from mmdet.models import RPNHead
from mmengine.registry import MODELS
from torch import Tensor, nn

from gwd_ssc.ops import deform_roi_pool


@MODELS.register_module()
class ReduceLastLevel(nn.Module):
    """A neck that narrows the last feature map by a 1 × 1 convolution and passes the others on."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, 1)
        nn.init.normal_(self.conv.weight, std=0.01)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return (*levels[:-1], self.relu(self.conv(levels[-1])))


@MODELS.register_module()
class FirstLevelRPNHead(RPNHead):
    """`RPNHead` on the first feature map alone."""

    def forward(self, x: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        return super().forward(x[:1])


@MODELS.register_module()
class DeformRoIExtractor(nn.Module):
    """Pools the last of `num_inputs` maps, predicts each bin's offset from that, and pools again.

    The offsets start at zero. Give `offset_fc` a hundredth of the learning rate. With
    `deformable=False` there are none, which is RoIAlign.
    """

    def __init__(
        self,
        output_size: int,
        out_channels: int,
        stride: int,
        num_inputs: int = 2,
        deformable: bool = True,
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.stride = stride
        self.num_inputs = num_inputs
        self.deformable = deformable
        if deformable:
            self.offset_fc = nn.Linear(out_channels * output_size**2, 2 * output_size**2)
            nn.init.zeros_(self.offset_fc.weight)
            nn.init.zeros_(self.offset_fc.bias)

    def forward(self, levels: Sequence[Tensor], rois: Tensor) -> Tensor:
        size, scale = self.output_size, 1 / self.stride
        plain = deform_roi_pool(levels[-1], rois, None, size, scale)
        if not self.deformable:
            return plain
        offsets = self.offset_fc(plain.flatten(1)).unflatten(1, (2, size, size))
        return deform_roi_pool(levels[-1], rois, offsets, size, scale)
