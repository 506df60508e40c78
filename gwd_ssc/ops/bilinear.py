"""Sums of bilinear samples, with the borders of mmcv's kernels."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gwd_ssc.ops.boxes import at_least_float32


def cell_rows(features: Tensor) -> Tensor:
    """(B, C, H, W) features as (B, H, W, C), which is no copy if the channels lie last."""
    return at_least_float32(features.contiguous(memory_format=torch.channels_last)).movedim(1, -1)


def summed_samples(cells: Tensor, images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """From (B, H, W, C) `cell_rows`, the (N, C) sums over (N, K) points in the (N,) `images`.

    Cell (row, column) lies at (column, row). A point within one cell of the map reads its border,
    and one further out reads zero. Only `cells` get a gradient.
    """
    _, height, width, channels = cells.shape
    left, right, left_weight, right_weight = _neighbours(x.detach().to(cells.dtype), width)
    top, bottom, top_weight, bottom_weight = _neighbours(y.detach().to(cells.dtype), height)
    first_row = images[:, None] * height
    top, bottom = (first_row + top) * width, (first_row + bottom) * width
    indices = torch.cat([top + left, top + right, bottom + left, bottom + right], dim=1)
    weights = torch.cat(
        [
            *(top_weight * left_weight, top_weight * right_weight),
            *(bottom_weight * left_weight, bottom_weight * right_weight),
        ],
        dim=1,
    )
    # One pass gathers, weights and adds whole rows of channels, and never holds the samples.
    table = cells.reshape(-1, channels)
    return embedding_bag(indices, table, mode="sum", per_sample_weights=weights)


def _neighbours(position: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Along one axis, the cells before and after each position, and the weight of each."""
    is_near = (position >= -1) & (position <= size)
    position = position.nan_to_num().clamp(0, size - 1)
    before = position.long()
    after = (before + 1).clamp(max=size - 1)
    fraction = position - before
    return before, after, (1 - fraction) * is_near, fraction * is_near
