"""Upright anchors on regular grids. Arithmetic finds those near a box, so nothing is searched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class AnchorGrid(NamedTuple):
    """Anchors are numbered by level, row, column and shape, as a dense head's outputs are.

    Attributes:
        shapes: (levels, S, 4) the anchors of each level's first cell.
        strides: each level's (x, y) step.
        sizes: each level's (rows, columns).
    """

    shapes: np.ndarray
    strides: Sequence[tuple[int, int]]
    sizes: Sequence[tuple[int, int]]

    @property
    def counts(self) -> list[int]:
        """Of the anchors at each level."""
        return [rows * columns * self.shapes.shape[1] for rows, columns in self.sizes]

    def lay_out(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        """The (A, 4) anchors and the (A, 2) corners of their cells, given `shapes` on a device."""
        anchors, corners = [], []
        for own, (across, down), size in zip(shapes, self.strides, self.sizes, strict=True):
            rows, columns = (torch.arange(n, dtype=own.dtype, device=own.device) for n in size)
            x, y = torch.meshgrid(columns * across, rows * down, indexing="xy")
            shifts = torch.stack([x, y, x, y], dim=2).view(-1, 1, 4).expand(-1, len(own), -1)
            anchors.append((shifts + own).flatten(0, 1))
            corners.append(shifts[..., :2].flatten(0, 1))
        return torch.cat(anchors), torch.cat(corners)

    def strips(self, boxes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The anchors that have (N,) `shares` of their width and height in each of (N, 4) boxes.

        They come in strips of one shape and one column, which share an x-range. The result's four
        rows are each strip's box, first anchor, step to the next anchor, and length.
        """
        shape_count = self.shapes.shape[1]
        strides = np.array(self.strides)[:, None]
        limits = np.array(self.sizes)[:, None, ::-1]
        # From here on, the axes are (box, level, shape, x or y).
        needed = shares[:, None, None, None] * (self.shapes[..., 2:] - self.shapes[..., :2])
        low, high = boxes[:, None, None, :2], boxes[:, None, None, 2:]
        starts = np.ceil((low + needed - self.shapes[..., 2:]) / strides)
        ends = np.floor((high - needed - self.shapes[..., :2]) / strides) + 1
        starts, ends = (cells.clip(0, limits).astype(np.int64) for cells in (starts, ends))
        large_enough = (high - low >= needed).all(axis=3, keepdims=True)
        widths, heights = np.moveaxis((ends - starts).clip(min=0) * large_enough, 3, 0)

        steps = limits[..., 0] * shape_count
        level_starts = (np.cumsum(self.counts) - self.counts)[:, None]
        firsts = level_starts + starts[..., 1] * steps + starts[..., 0] * shape_count
        firsts += np.arange(shape_count)
        owners = np.arange(len(boxes))[:, None, None]
        windows = np.stack(np.broadcast_arrays(owners, firsts, steps, heights)).reshape(4, -1)

        widths = (widths * (heights > 0)).ravel()
        strips = windows.repeat(widths, axis=1)
        columns = np.arange(widths.sum()) - (widths.cumsum() - widths).repeat(widths)
        strips[1] += columns * shape_count
        return strips


def anchors_of_strips(strips: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """(strip, anchor) for each anchor of each strip. With their `total` given, no device waits."""
    _, firsts, steps, lengths = strips
    strip = torch.repeat_interleave(lengths, output_size=total)
    # Where each strip would begin if it ran through the whole result.
    origins = firsts - steps * (lengths.cumsum(0) - lengths)
    positions = torch.arange(total, device=strips.device)
    return strip, origins.index_select(0, strip) + positions * steps.index_select(0, strip)
