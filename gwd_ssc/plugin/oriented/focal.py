"""The registered focal loss."""

from mmengine.registry import MODELS
from torch import Tensor, nn

from gwd_ssc.ops import focal_loss


@MODELS.register_module()
class SparseFocalLoss(nn.Module):
    """A head's `loss_cls`: `FocalLoss`, or with (labels, quality) as target `QualityFocalLoss`."""

    def __init__(
        self,
        gamma: float = 2.0,
        alpha: float | None = 0.25,
        loss_weight: float = 1.0,
        use_sigmoid: bool = True,
    ) -> None:
        super().__init__()
        if not use_sigmoid:
            raise ValueError("SparseFocalLoss needs use_sigmoid=True")
        self.gamma = gamma
        self.alpha = alpha
        self.loss_weight = loss_weight

    def forward(
        self,
        pred: Tensor,
        target: Tensor | tuple[Tensor, Tensor],
        weight: Tensor,
        avg_factor: float | Tensor,
    ) -> Tensor:
        labels, quality = target if isinstance(target, tuple) else (target, None)
        total = focal_loss(pred, labels, weight, self.gamma, self.alpha, quality)
        return self.loss_weight * total / avg_factor
