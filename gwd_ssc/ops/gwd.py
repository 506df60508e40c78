"""The Gaussian Wasserstein distance between rotated boxes (Yang et al., 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor

from gwd_ssc.ops.boxes import at_least_float32

# Sides are taken to be at least this when they divide the distance.
_SMALLEST_SIDE = 1e-3
# The log of the aspect ratio at which a box counts as 1/e of a square.
_SQUARENESS = 0.4


def squared_gwd(a: Tensor, b: Tensor) -> Tensor:
    """d² of Eq. 3, in square pixels, between (..., 5) boxes. The result is float32 or wider."""
    return _squared_gwd(a.double(), b.double()).to(at_least_float32(a).dtype)


def gwd_loss(
    pred: Tensor,
    target: Tensor,
    fun: str = "sqrt",
    tau: float | None = 2.0,
    normalize: bool = False,
) -> Tensor:
    """The loss of each pair of (..., 5) boxes, in float32 or wider.

    Args:
        fun: f, one of 'sqrt', 'log' for log(1 + x), and 'none'.
        tau: gives Eq. 6, 1 - 1 / (tau + f(d²)), where a perfect box costs 1 - 1 / tau. With None
            or 0 the loss is f(d²) alone.
        normalize: MMRotate's form, which puts d / (w1·h1·w2·h2)^¼ in the place of d².
    """
    check_gwd_form(fun, tau)
    dtype = at_least_float32(pred).dtype
    pred, target = pred.double(), target.double()
    x = _squared_gwd(pred, target)
    if normalize:
        w1, h1 = pred[..., 2:4].clamp(min=_SMALLEST_SIDE).unbind(-1)
        w2, h2 = target[..., 2:4].clamp(min=_SMALLEST_SIDE).unbind(-1)
        x = _sqrt(x) / (w1 * h1 * w2 * h2) ** 0.25
    x = _FUNCTIONS[fun](x)
    return (1 - 1 / (tau + x) if tau else x).to(dtype)


def square_angle_loss(pred: Tensor, target: Tensor) -> Tensor:
    """sin²(2 · angle error) for a square target, fading to nothing as the target grows long.

    It gives the angle that GWD cannot see. Its period is a quarter turn, so it has no boundary and
    is the same however either box is written.
    """
    pred, target = at_least_float32(pred), at_least_float32(target)
    w, h = target[..., 2:4].clamp(min=_SMALLEST_SIDE).unbind(-1)
    squareness = (-((w / h).log() / _SQUARENESS).square()).exp()
    return squareness * (2 * (pred[..., 4] - target[..., 4])).sin().square()


def check_gwd_form(fun: str, tau: float | None) -> None:
    if fun not in _FUNCTIONS:
        raise ValueError(f"fun must be one of {', '.join(_FUNCTIONS)}, got {fun!r}")
    if tau and not tau >= 1:
        raise ValueError(f"tau must be at least 1, or None for f(d²) alone, got {tau}")


def _squared_gwd(first: Tensor, second: Tensor) -> Tensor:
    """Eq. 3 as a sum of terms that are never negative.

    The usual trace form subtracts numbers of the size of the boxes' areas, which leaves only
    rounding error when the boxes nearly match.
    """
    a1, b1, angle1 = _axes(first)
    a2, b2, angle2 = _axes(second)
    sin2, cos2 = (angle1 - angle2).sin() ** 2, (angle1 - angle2).cos() ** 2
    p, q = a1 * a2 + b1 * b2, a1 * b2 + b1 * a2
    t = _sqrt(p**2 * cos2 + q**2 * sin2)
    turn = 2 * (a1**2 - b1**2) * (a2**2 - b2**2) * sin2 / (p + t).clamp(min=1e-30)
    shift = (first[..., :2] - second[..., :2]).square().sum(dim=-1)
    return shift + (a1 - a2) ** 2 + (b1 - b2) ** 2 + turn


def _axes(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The longer half side, the shorter one, and the direction of the longer."""
    w, h, angle = boxes[..., 2] / 2, boxes[..., 3] / 2, boxes[..., 4]
    # Not max and min: they split the gradient between equal sides, so a square would stay square.
    wide = w >= h
    return w.where(wide, h), h.where(wide, w), angle.where(wide, angle + torch.pi / 2)


def _sqrt(x: Tensor) -> Tensor:
    """A square root whose gradient at 0 is 0."""
    return x.clamp(min=1e-24).sqrt()


_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "sqrt": _sqrt,
    "log": torch.log1p,
    "none": torch.positive,
}
