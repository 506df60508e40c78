"""The registered GWD loss."""

from mmdet.models.losses import weight_reduce_loss
from mmengine.registry import MODELS
from torch import Tensor, nn

from gwd_ssc.errors import UserError
from gwd_ssc.ops.gwd import check_gwd_form, gwd_loss
from gwd_ssc.ops.rotated_iou import differentiable_iou


class UndecodedBoxesError(UserError, ValueError):
    def __init__(self) -> None:
        super().__init__("GWDLoss needs boxes, not deltas: set reg_decoded_bbox=True in its head")


@MODELS.register_module()
class GWDLoss(nn.Module):
    """A head's `loss_bbox`. `fun`, `tau` and `normalize` are as in `gwd_ssc.ops.gwd_loss`.

    `iou_weight` adds that much of 1 − IoU, which teaches the angle of a square too.
    """

    def __init__(
        self,
        fun: str = "sqrt",
        tau: float | None = 2.0,
        normalize: bool = False,
        reduction: str = "mean",
        loss_weight: float = 1.0,
        iou_weight: float = 0.0,
    ) -> None:
        super().__init__()
        check_gwd_form(fun, tau)
        self.fun = fun
        self.tau = tau
        self.normalize = normalize
        self.reduction = reduction
        self.loss_weight = loss_weight
        self.iou_weight = iou_weight

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """`pred` and `target` are (N, 5) boxes; `weight` is (N,) or (N, 5)."""
        if weight is None:
            weight = pred.new_ones(len(pred))
        elif weight.ndim == 2:
            weight = weight.mean(dim=1)
        # Heads pass every anchor, and nearly all have no target.
        rows = weight.nonzero()[:, 0]
        pred, target = pred[rows], target[rows]
        if (pred[:, 2:4].minimum(target[:, 2:4]) < 0).any():
            raise UndecodedBoxesError
        losses = gwd_loss(pred, target, self.fun, self.tau, self.normalize)
        if self.iou_weight:
            losses = losses + self.iou_weight * (1 - differentiable_iou(pred, target))
        losses = losses * weight[rows]
        losses = losses.new_zeros(len(weight)).index_put((rows,), losses)
        reduction = reduction_override or self.reduction
        if reduction == "mean" and avg_factor is None:
            avg_factor = max(len(weight), 1)
        return self.loss_weight * weight_reduce_loss(losses, None, reduction, avg_factor)
