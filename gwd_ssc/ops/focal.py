"""The sigmoid focal loss of a dense head, where nearly every logit is background."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from gwd_ssc.ops.boxes import at_least_float32
from gwd_ssc.ops.waiting import is_compiling, rows_at_once, rows_covering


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
    weights = weights.to(logits)
    hit_weight, miss_weight = (1, 1) if alpha is None else (alpha, 1 - alpha)
    rows = rows_covering(labels < classes)
    own_labels = labels[rows]
    entries = rows * classes + own_labels.clamp(max=classes - 1)
    own_weights = weights[rows] * (own_labels < classes)

    # Every logit is taken as background, and then the few labelled ones are put right.
    if is_compiling():  # The compiler fuses what `_Background` fuses by hand.
        background = (_background_losses(logits, gamma) * weights[:, None]).sum()
        labelled = logits.flatten()[entries]
    else:
        background, labelled = _Background.apply(logits, weights, gamma, entries)
    targets = torch.ones_like(labelled) if quality is None else quality[rows].to(labelled)
    entropies = binary_cross_entropy_with_logits(labelled, targets, reduction="none")
    hit_losses = entropies * (targets - labelled.sigmoid()).abs() ** gamma
    corrections = hit_weight * hit_losses - miss_weight * _background_losses(labelled, gamma)
    return miss_weight * background + (own_weights * corrections).sum()


def _background_losses(logits: Tensor, gamma: float) -> Tensor:
    """p^gamma · −log(1 − p)."""
    return logits.sigmoid() ** gamma * softplus(logits)


class _Background(torch.autograd.Function):
    """The weighted sum of `_background_losses`. Autograd would keep six tensors of their size.

    It also selects the logits' flat `entries`, whose gradient would otherwise be one more.
    """

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, weights: Tensor, gamma: float, entries: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits = logits.contiguous()
        ctx.gradient, ctx.entries = torch.empty_like(logits), entries
        step = rows_at_once(logits, logits.shape[1], cpu=1 << 16, gpu=1 << 24)
        total = logits.new_zeros((), dtype=torch.float64)
        chunks = logits.split(step), weights.split(step), ctx.gradient.split(step)
        for x, weight, gradient in zip(*chunks, strict=True):
            p = x.sigmoid()
            focus = p.pow(gamma).mul_(weight[:, None])
            losses = softplus(x).mul_(focus)
            total += losses.sum()
            torch.lerp(losses.mul_(gamma), focus, p, out=gradient)
        return total.to(logits.dtype), logits.view(-1).index_select(0, entries)

    @staticmethod
    def backward(ctx: Any, scale: Tensor, selected: Tensor) -> tuple[Tensor, None, None, None]:
        gradient = ctx.gradient * scale
        gradient.view(-1).index_add_(0, ctx.entries, selected)
        return gradient, None, None, None
