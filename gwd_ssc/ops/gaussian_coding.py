"""Rotated boxes as offsets in which their Gaussian is smooth.

With (w, h, angle), a square has no gradient for its angle, and the turn that a box needs changes
sign with which side is longer. A head therefore fits upright boxes first, and leaves them slowly.
Here the shape is the point ½·log(w / h) · (cos 2·angle, sin 2·angle): squares lie at the origin,
every direction leads away from it alike, and each rectangle has one code.
"""

import math

import torch
from torch import Tensor

# As in MMDetection's coders: a side is at most this many times its anchor's.
_LOG_LIMIT = math.log(1000 / 16)


def encode_gaussian(anchors: Tensor, boxes: Tensor) -> Tensor:
    """(N, 5) boxes as (dx, dy, log size, u, v). Only the anchors' centres and areas count."""
    unit = (anchors[:, 2] * anchors[:, 3]).sqrt()
    x, y, w, h, angle = boxes.unbind(1)
    stretch = (w / h).log() / 2
    shift = (x - anchors[:, 0]) / unit, (y - anchors[:, 1]) / unit
    shape = stretch * (2 * angle).cos(), stretch * (2 * angle).sin()
    return torch.stack([*shift, ((w * h).sqrt() / unit).log(), *shape], dim=1)


def decode_gaussian(anchors: Tensor, codes: Tensor) -> Tensor:
    """The inverse of `encode_gaussian`, with w ≥ h and the angle within ±90°."""
    unit = (anchors[:, 2] * anchors[:, 3]).sqrt()
    dx, dy, size, u, v = codes.unbind(1)
    # The origin itself has no direction, and so no gradient.
    u = u.where(u * u + v * v > 1e-10, u + 1e-4)
    stretch = (u * u + v * v).sqrt()
    w, h = (unit * (size + sign * stretch).clamp(-_LOG_LIMIT, _LOG_LIMIT).exp() for sign in (1, -1))
    centre = anchors[:, 0] + dx * unit, anchors[:, 1] + dy * unit
    return torch.stack([*centre, w, h, torch.atan2(v, u) / 2], dim=1)
