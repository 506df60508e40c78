"""The registered mask loss."""

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from gwd_ssc.ops.boxes import at_least_float32
from gwd_ssc.ops.ssc import check_window, dice_loss, ssc_loss


@MODELS.register_module()
class SSCMaskLoss(nn.Module):
    """A mask head's `loss_mask`: cross-entropy + `shape_weight` (λ3) × a shape term (Eq. 8).

    Args:
        shape: 'ssc', or one of Table III's comparisons: 'ssim' (text only) and 'dice'.
        window: the odd size z of the Gaussian filter.
    """

    def __init__(
        self,
        shape: str = "ssc",
        shape_weight: float = 1.0,
        window: int = 3,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        if shape not in ("ssc", "ssim", "dice"):
            raise ValueError(f"shape must be 'ssc', 'ssim' or 'dice', got {shape!r}")
        check_window(window)
        self.shape = shape
        self.shape_weight = shape_weight
        self.window = window
        self.loss_weight = loss_weight

    def forward(self, logits: Tensor, targets: Tensor, labels: Tensor) -> Tensor:
        """`logits` are (N, classes, d, d), `targets` (N, d, d) and `labels` (N,)."""
        logits = at_least_float32(logits[torch.arange(len(labels), device=labels.device), labels])
        if not len(logits):
            return logits.sum()
        probs, targets = logits.sigmoid(), targets.to(logits)
        if self.shape == "dice":
            shape = dice_loss(probs, targets)
        else:
            shape = ssc_loss(probs, targets, self.window, background=self.shape == "ssc")
        pixels = binary_cross_entropy_with_logits(logits, targets)
        return self.loss_weight * (pixels + self.shape_weight * shape)
