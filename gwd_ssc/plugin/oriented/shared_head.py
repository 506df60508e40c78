"""The head of the small detector."""

from collections.abc import Sequence

from mmengine.registry import MODELS
from torch import Tensor, nn

from gwd_ssc.plugin.oriented.heads import BatchHead


@MODELS.register_module()
class SharedRetinaHead(BatchHead):
    """`SparseRetinaHead` at half the cost: classes and boxes are read from one tower.

    The levels share its convolutions. Each has its own batch norm, since their statistics differ.
    """

    def _init_layers(self) -> None:
        super()._init_layers()
        self.tower = nn.ModuleList(layer.conv for layer in self.cls_convs)
        del self.cls_convs, self.reg_convs
        self.norms = nn.ModuleList(
            nn.ModuleList(nn.BatchNorm2d(self.feat_channels, momentum=0.02) for _ in self.tower)
            for _ in self.prior_generator.strides
        )

    def forward(self, levels: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        logits, deltas = [], []
        for level, norms in zip(levels, self.norms, strict=True):
            for conv, norm in zip(self.tower, norms, strict=True):  # type: ignore[call-overload]
                level = norm(conv(level)).relu_()
            logits.append(self.retina_cls(level))
            deltas.append(self.retina_reg(level))
        return logits, deltas
