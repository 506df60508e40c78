"""The sigmoid focal loss of a dense head, where nearly every logit is background."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from gwd_ssc.ops.boxes import at_least_float32

# Logits worked on at once: the temporaries then stay in a CPU's cache.
_CHUNK = {"cpu": 1 << 16}


def focal_loss(
    logits: Tensor,
    labels: Tensor,
    weights: Tensor,
    gamma: float = 2.0,
    alpha: float | None = 0.25,
    quality: Tensor | None = None,
) -> Tensor:
    """The weighted sum of BCE(p, t) · |t − p|^gamma over (N, C) logits, in float32 or wider.

    Args:
        labels: (N,) classes, and C for background.
        weights: (N,).
        alpha: the weight of the labelled class, and 1 − alpha that of the others. None for 1.
        quality: (N,) targets t for the labelled class, in place of 1 (Li et al., 2020).
    """
    logits, classes = at_least_float32(logits), logits.shape[1]
    hit_weight, miss_weight = (1, 1) if alpha is None else (alpha, 1 - alpha)
    positive = labels < classes
    rows, negatives = positive.nonzero()[:, 0], weights.to(logits).masked_fill(positive, 0)
    background, logits = _Background.apply(logits, negatives, gamma, rows)

    hit = labels[rows, None] == torch.arange(classes, device=labels.device)
    targets = hit.to(logits) if quality is None else hit * quality[rows, None].to(logits)
    losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    losses = losses * (targets - logits.sigmoid()).abs() ** gamma * weights[rows, None]
    return (
        miss_weight * background + torch.where(hit, hit_weight * losses, miss_weight * losses).sum()
    )


class _Background(torch.autograd.Function):
    """Σ weight · p^gamma · −log(1 − p). Autograd would keep six tensors of the logits' size.

    It also selects the logits' `rows`, whose gradient would otherwise be one more such tensor.
    """

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, weights: Tensor, gamma: float, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.gradient, ctx.rows = torch.empty_like(logits), rows
        size = max(1, _CHUNK.get(logits.device.type, 1 << 24) // logits.shape[1])
        total = logits.new_zeros((), dtype=torch.float64)
        for x, weight, out in zip(
            *(t.split(size) for t in (logits, weights, ctx.gradient)), strict=True
        ):
            p = x.sigmoid()
            focus = p.pow(gamma).mul_(weight[:, None])
            losses = softplus(x).mul_(focus)
            total += losses.sum()
            torch.lerp(losses.mul_(gamma), focus, p, out=out)
        return total.to(logits.dtype), logits.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, scale: Tensor, selected: Tensor) -> tuple[Tensor, None, None, None]:
        return (ctx.gradient * scale).index_add_(0, ctx.rows, selected), None, None, None
