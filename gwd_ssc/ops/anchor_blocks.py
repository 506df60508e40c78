"""Anchors in blocks, so that a box can dismiss a whole block by one bound on their IoUs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gwd_ssc.ops.box_index import bounds_of
from gwd_ssc.ops.boxes import areas, iou_from_areas, upright_intersection, upright_overlap

_ROWS, _COLUMNS = 4, 8
BLOCK = _ROWS * _COLUMNS


def consecutive_blocks(count: int, device: torch.device) -> Tensor:
    """(blocks, BLOCK) indices of `count` anchors. The last one fills up its block."""
    padded = count + -count % BLOCK
    return torch.arange(padded, device=device).clamp_(max=count - 1).view(-1, BLOCK)


def grid_blocks(sizes: Sequence[Sequence[int]], per_cell: int, device: torch.device) -> Tensor:
    """Blocks for levels of these (height, width): a patch of cells, with anchors of one shape."""
    blocks, first = [], 0
    shapes = torch.arange(per_cell, device=device)
    for height, width in sizes:
        rows = torch.arange(height + -height % _ROWS, device=device).clamp_(max=height - 1)
        columns = torch.arange(width + -width % _COLUMNS, device=device).clamp_(max=width - 1)
        cells = rows.view(-1, 1, _ROWS, 1) * width + columns.view(1, -1, 1, _COLUMNS)
        anchors = first + cells.view(-1, 1, BLOCK) * per_cell + shapes[:, None]
        blocks.append(anchors.flatten(0, 1))
        first += height * width * per_cell
    return torch.cat(blocks)


class AnchorBlocks:
    """Upper bounds on the area that boxes share with (B, N, 4 or 5) anchors, and on their IoU.

    B is 1 if all images have the same anchors. `members` is (blocks, BLOCK) indices, which may
    repeat. Any grouping gives true bounds; they are tight where a block's anchors are alike and
    close together. An anchor with a NaN touches nothing.
    """

    def __init__(self, anchors: Tensor, members: Tensor) -> None:
        self.members = members
        self.shared_by_images = len(anchors) == 1
        flat = anchors.flatten(0, 1)

        def in_blocks(values: Tensor) -> Tensor:
            chosen = values.view(len(anchors), -1).index_select(1, members.flatten())
            return chosen.view(len(anchors), *members.shape)

        # Each coordinate is contiguous, so that arithmetic on it is vectorised.
        self._bounds = flat.new_empty(4, len(anchors), *members.shape)
        for own, coordinate in zip(self._bounds, bounds_of(flat).T, strict=True):
            own.copy_(in_blocks(coordinate))
        self._areas = in_blocks(areas(flat))

        left, top, right, bottom = self._bounds
        outline = [_least(left), _least(top), _greatest(right), _greatest(bottom)]
        sides = [_greatest(right - left), _greatest(bottom - top)]
        self._summary = torch.stack([*outline, *sides, _least(self._areas), _greatest(self._areas)])

    def bound_blocks(
        self, bounds: Tensor, box_areas: Tensor, images: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For Q boxes and each block, (Q, blocks) limits: shared area, IoU and an anchor's area.

        The first two are upper limits, and the last is a lower one.
        """
        summary = self._summary if self.shared_by_images else self._summary.index_select(1, images)
        widest, tallest, smallest, largest = summary[4:]
        width, height = upright_overlap(bounds[:, None], summary[:4].movedim(0, -1))
        shared = width.clamp_(max=widest).mul_(height.clamp_(max=tallest))
        shared = shared.clamp_(max=largest).clamp_(max=box_areas[:, None])
        return (
            shared,
            iou_from_areas(shared, box_areas[:, None], shared.maximum(smallest)),
            smallest,
        )

    def bound_members(
        self, bounds: Tensor, box_areas: Tensor, images: Tensor, blocks: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The same three, as (Q, BLOCK), for each box and the anchors of its one block."""
        rows = blocks if self.shared_by_images else images * len(self.members) + blocks
        own_bounds = self._bounds.flatten(1, 2).index_select(1, rows).movedim(0, -1)
        own_areas = self._areas.flatten(0, 1).index_select(0, rows)
        shared = upright_intersection(bounds[:, None], own_bounds)
        shared = shared.clamp_(max=own_areas).clamp_(max=box_areas[:, None])
        return shared, iou_from_areas(shared, box_areas[:, None], own_areas), own_areas


def _least(values: Tensor) -> Tensor:
    return values.nan_to_num(nan=torch.inf).amin(dim=-1)


def _greatest(values: Tensor) -> Tensor:
    return values.nan_to_num(nan=-torch.inf).amax(dim=-1)
