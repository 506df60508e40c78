"""Choosing and clipping candidates, in forms that `torch.export` traces for any count and size."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def top_mask(scores: Tensor, count: int) -> Tensor:
    """Which of (N,) scores from 0 to 1 are among the `count` highest. With -1, all are."""
    if count == -1:
        return torch.ones_like(scores, dtype=torch.bool)
    padded = pad(scores, (0, count), value=-1.0)  # There may be fewer than `count`.
    best = padded.topk(count).indices
    marks = torch.zeros_like(padded).scatter(0, best, 1.0)
    return marks[: scores.shape[0]] > 0


def with_filler(rows: Tensor) -> Tensor:
    """`rows`, then a row of zeros for the caller to drop again.

    Stock code asks whether its input is empty, which a trace cannot answer unless it never is.
    A runtime may also refuse to convolve an empty batch.
    """
    return torch.cat([rows, rows.new_zeros((1, *rows.shape[1:]))])


def clip_corners(boxes: Tensor, size: Tensor) -> Tensor:
    """(N, 4) upright boxes, cut to an image of (height, width)."""
    limits = torch.stack([size[1], size[0], size[1], size[0]])
    return boxes.clamp(min=0).minimum(limits)


def clip_centres(boxes: Tensor, size: Tensor) -> Tensor:
    """(N, 5) rotated boxes, with their centres moved into an image of (height, width)."""
    limits = torch.stack([size[1], size[0]]) - 1
    centres = boxes[:, :2].clamp(min=0).minimum(limits)
    return torch.cat([centres, boxes[:, 2:]], dim=1)
