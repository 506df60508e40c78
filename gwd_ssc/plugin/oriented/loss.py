"""The registered GWD loss."""

from mmdet.models.losses import weight_reduce_loss
from mmengine.registry import MODELS
from torch import Tensor, nn

from gwd_ssc.errors import UserError
from gwd_ssc.ops.gwd import check_gwd_form, gwd_loss, square_angle_loss
from gwd_ssc.ops.rotated_iou import differentiable_iou


class UndecodedBoxesError(UserError, ValueError):
    def __init__(self) -> None:
        super().__init__("GWDLoss needs boxes, not deltas: set reg_decoded_bbox=True in its head")


@MODELS.register_module()
class GWDLoss(nn.Module):
    """A head's `loss_bbox`. `fun`, `tau` and `normalize` are as in `gwd_ssc.ops.gwd_loss`.

    `iou_weight` adds that much of 1 − IoU, and `square_weight` of `square_angle_loss`.
    """

    def __init__(
        self,
        fun: str = "sqrt",
        tau: float | None = 2.0,
        normalize: bool = False,
        reduction: str = "mean",
        loss_weight: float = 1.0,
        iou_weight: float = 0.0,
        square_weight: float = 0.0,
    ) -> None:
        super().__init__()
        check_gwd_form(fun, tau)
        self.fun = fun
        self.tau = tau
        self.normalize = normalize
        self.reduction = reduction
        self.loss_weight = loss_weight
        self.iou_weight = iou_weight
        self.square_weight = square_weight

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """`pred` and `target` are (N, 5) boxes; `weight` is (N,) or (N, 5)."""
        if pred.shape[-1] != 5 or target.shape[-1] != 5:
            raise UserError(
                f"GWDLoss needs rotated boxes, but its head has {pred.shape[-1]} values a box. "
                "An RPN, an upright head or one with use_hbbox_loss must keep its own loss"
            )
        weight = pred.new_ones(len(pred)) if weight is None else weight
        weight = weight[:, None] if weight.ndim == 1 else weight
        # Stock heads pass every anchor, and nearly all have no target.
        rows = _weighted_rows(weight)
        pred, target = pred.index_select(0, rows), target.index_select(0, rows)
        if (target[:, 2:4] < 0).any():
            raise UndecodedBoxesError
        losses = self.of_each_box(_with_positive_sides(pred), target)
        losses = losses * weight[rows].mean(dim=1, dtype=losses.dtype)
        reduction = reduction_override or self.reduction
        if reduction == "none":
            return losses.new_zeros(len(weight)).index_put((rows,), losses)
        if reduction == "mean" and avg_factor is None:
            avg_factor = max(len(weight), 1)
        return weight_reduce_loss(losses, None, reduction, avg_factor)

    def of_each_box(self, pred: Tensor, target: Tensor) -> Tensor:
        """(N,) losses, with no selection and no check: both would stall a GPU."""
        losses = gwd_loss(pred, target, self.fun, self.tau, self.normalize)
        if self.iou_weight:
            losses = losses + self.iou_weight * (1 - differentiable_iou(pred, target))
        if self.square_weight:
            losses = losses + self.square_weight * square_angle_loss(pred, target)
        return self.loss_weight * losses


def _with_positive_sides(boxes: Tensor) -> Tensor:
    """RTMDet-R can predict a side that is not positive. It gets the gradient of one of 1 px."""
    lift = boxes.new_zeros(boxes.shape)
    sides = boxes[:, 2:4].detach()
    lift[:, 2:4] = (1 - sides) * (sides <= 0)
    return boxes + lift


def _weighted_rows(weight: Tensor) -> Tensor:
    """A product with ones sums short rows several times as fast as `sum` does."""
    weight = weight.float()
    return weight.mv(weight.new_ones(weight.shape[1])).nonzero()[:, 0]
