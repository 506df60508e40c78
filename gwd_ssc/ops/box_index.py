"""Find the pairs of boxes that touch, without comparing every pair."""

from collections.abc import Iterator

import torch
from torch import Tensor

from gwd_ssc.ops.boxes import rotated_to_upright

_BLOCK = 64
# Box comparisons made at once. This bounds the memory of everything built on the index.
_BUDGET = 1 << 19
# A GPU stalls at each batch, and has the memory for larger ones.
_GPU_FACTOR = 32


def bounds_of(boxes: Tensor) -> Tensor:
    """Upright boxes that contain (N, 4) or (N, 5) boxes whatever the rounding."""
    if boxes.shape[1] == 4:
        return boxes
    bounds = rotated_to_upright(boxes)
    margin = bounds.abs().amax(dim=1, keepdim=True) * (4 * torch.finfo(boxes.dtype).eps)
    bounds[:, :2] -= margin
    bounds[:, 2:] += margin
    return bounds


def spatial_order(bounds: Tensor) -> Tensor:
    """A permutation that puts neighbours together: by y within vertical strips."""
    strip_size = int((len(bounds) * _BLOCK) ** 0.5) + 1
    strip = bounds[:, 0].argsort().argsort() // strip_size
    by_y = bounds[:, 1].argsort()
    return by_y[strip[by_y].sort(stable=True).indices]


class BoxIndex:
    """(M, 4) upright boxes, kept in blocks that a query accepts or rejects whole.

    Any order gives the right pairs. It is fast when consecutive boxes lie close together, as
    anchors do; `spatial_order` arranges that for other boxes. A box with a NaN touches nothing.
    """

    def __init__(self, bounds: Tensor) -> None:
        # With x2 and y2 negated, touching is four times `<=`, and infinity touches nothing.
        blocks = -(-len(bounds) // _BLOCK)
        keys = bounds.new_full((4, blocks * _BLOCK), torch.nan)
        keys[:, : len(bounds)] = bounds.T
        keys[2:].neg_()
        self._keys = keys.nan_to_num_(nan=torch.inf).view(4, blocks, _BLOCK)
        self._block_keys = self._keys.amin(dim=2)

    def pairs(self, queries: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield (query indices, box indices) of all that touch or overlap, in bounded batches."""
        limits = torch.cat([queries.T[2:], -queries.T[:2]])
        limits = limits.clamp(max=torch.finfo(limits.dtype).max)
        budget = _BUDGET * (_GPU_FACTOR if queries.is_cuda else 1)
        step = max(1, budget // max(1, self._keys.shape[1]))
        for start in range(0, len(queries), step):
            near = _all_at_most(self._block_keys[:, None], limits[:, start : start + step, None])
            for batch in near.nonzero().split(budget // _BLOCK):
                query, block = batch[:, 0] + start, batch[:, 1]
                hit = _all_at_most(self._keys.index_select(1, block), limits[:, query, None])
                row, slot = hit.nonzero(as_tuple=True)
                yield query.index_select(0, row), block.index_select(0, row) * _BLOCK + slot


def _all_at_most(keys: Tensor, limits: Tensor) -> Tensor:
    return (
        (keys[0] <= limits[0])
        & (keys[1] <= limits[1])
        & (keys[2] <= limits[2])
        & (keys[3] <= limits[3])
    )
