"""Exact overlap of rotated boxes."""

import torch
from torch import Tensor

from gwd_ssc.ops.box_index import BoxIndex, bounds_of, spatial_order
from gwd_ssc.ops.boxes import areas, at_least_float32, check_rotated, iou_from_areas
from gwd_ssc.ops.waiting import is_compiling, rows_at_once

_TINY = 1e-300


@torch.no_grad()
def rotated_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of each of (N, 5) boxes with each of (M, 5) boxes, as (N, M).

    A box with no area overlaps nothing. The result is float32, or float64 for float64 input, and
    carries no gradient.
    """
    check_rotated("a", a)
    check_rotated("b", b)
    a, b = at_least_float32(a), at_least_float32(b)
    iou = a.new_zeros(len(a), len(b))
    bounds = bounds_of(b)
    order = spatial_order(bounds)
    for i, j in BoxIndex(bounds[order]).pairs(bounds_of(a)):
        j = order[j]
        iou[i, j] = paired_rotated_iou(a[i], b[j])
    return iou


def paired_rotated_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of each of (N, 5) boxes with its partner."""
    shared = rotated_intersection(a, b)
    return iou_from_areas(shared, areas(a.double()), areas(b.double())).to(a.dtype)


def differentiable_iou(pred: Tensor, target: Tensor) -> Tensor:
    """`paired_rotated_iou`, with its gradient for `pred`. Sides must be positive.

    The shared area grows by what the parts of `pred`'s edges inside `target` sweep as they move.
    That needs no gradient through the clipping, which has none where edges are parallel.
    """
    a, b = pred.double(), target.detach().double()
    x, y = _corners_in_frame(a.T, b.T)
    with torch.no_grad():
        dx, dy = x[1:] - x[:-1], y[1:] - y[:-1]
        enter, leave = torch.zeros_like(dx), torch.ones_like(dx)
        for start, step, side in (x[:-1], dx, b[:, 2]), (y[:-1], dy, b[:, 3]):
            low, high = (((sign * side / 2 - start) / step).nan_to_num() for sign in (-1, 1))
            enter = enter.maximum(low.minimum(high)).clamp(max=1)
            leave = leave.minimum(low.maximum(high)).clamp(min=0)
        middle, exact = (enter + leave) / 2, rotated_intersection(a, b)
    outward = x[:-1].lerp(x[1:], middle) * dy - y[:-1].lerp(y[1:], middle) * dx
    swept = ((leave - enter).clamp(min=0) * outward).sum(dim=0)
    shared = exact + (swept - swept.detach())
    return iou_from_areas(shared, areas(a), areas(b)).to(at_least_float32(pred).dtype)


def rotated_intersection(a: Tensor, b: Tensor) -> Tensor:
    """The area that each of (N, 5) boxes shares with its partner, in float64."""
    if is_compiling():  # Fused, it has no temporaries to keep small.
        return _intersection(a, b)
    step = rows_at_once(a, 1, cpu=1 << 13, gpu=1 << 20)
    chunks = zip(a.split(step), b.split(step), strict=True)
    return torch.cat([_intersection(own_a, own_b) for own_a, own_b in chunks])


def _intersection(a: Tensor, b: Tensor) -> Tensor:
    """In b's frame b is upright, and the shared area is -∮ clamp(y) d clamp(x) around a.

    Unlike polygon clipping this makes no decision that rounding could flip, so shared edges and
    corners need no special case. float64 is for long slivers, which float32 cannot place.
    """
    a, b = a.T.double().contiguous(), b.T.double().contiguous()
    half_w, half_h = b[2:4].abs() / 2
    widths, low, high = _stretches_within(*_corners_in_frame(a, b), half_w)
    area = (_mean_of_clamped(low, high, half_h) * widths).sum(dim=0)
    smaller = torch.minimum((a[2] * a[3]).abs(), 4 * half_w * half_h)
    # What is left of terms that should cancel must not count as touching.
    return torch.where(area > 1e-12 * smaller, torch.minimum(area, smaller), 0.0)


def _stretches_within(x: Tensor, y: Tensor, limit: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the part of each edge with |x| ≤ `limit`: its signed width, lowest y and highest y."""
    inside = x.clamp(-limit, limit)
    dx, dy = x[1:] - x[:-1], y[1:] - y[:-1]
    y0 = (inside[:-1] - x[:-1]).div_(dx).nan_to_num_().clamp_(0, 1).mul_(dy).add_(y[:-1])
    y1 = (inside[1:] - x[:-1]).div_(dx).nan_to_num_().clamp_(0, 1).mul_(dy).add_(y[:-1])
    del dx, dy
    return inside[:-1] - inside[1:], torch.minimum(y0, y1), torch.maximum(y0, y1)


def _mean_of_clamped(low: Tensor, high: Tensor, limit: Tensor) -> Tensor:
    """The mean of clamp(y, ±`limit`) from `low` to `high`, by the fractions that lie beyond."""
    span = (high - low).clamp_(min=_TINY)
    above = (high - limit).div_(span).clamp_(0, 1)
    below = (-limit - low).div_(span).clamp_(0, 1)
    del span
    middle = low.clamp(-limit, limit).add_(high.clamp(-limit, limit)).div_(2)
    middle.mul_((1 - above).sub_(below))
    return above.sub_(below).mul_(limit).add_(middle)


def _corners_in_frame(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """From (5, N) boxes, the (5, N) x and y of a's closed outline, with b upright at the origin."""
    dx, dy, _, _, turn = a - b
    b_cos, b_sin, cos, sin = b[4].cos(), b[4].sin(), turn.cos(), turn.sin()
    half = a[2:4].abs() / 2
    (right, bottom), (left, top) = half, -half
    u = torch.stack([left, right, right, left, left])
    v = torch.stack([top, top, bottom, bottom, top])
    x = dx * b_cos + dy * b_sin + u * cos - v * sin
    y = dy * b_cos - dx * b_sin + u * sin + v * cos
    return x, y
