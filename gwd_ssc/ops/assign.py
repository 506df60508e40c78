"""Max-IoU assignment of anchors to objects, on the pairs that can matter."""

from typing import NamedTuple

import torch
from torch import Tensor

from gwd_ssc.ops.anchor_blocks import BLOCK, AnchorBlocks, consecutive_blocks
from gwd_ssc.ops.assignment import BACKGROUND, IGNORED, Assignment, BatchObjects
from gwd_ssc.ops.box_index import bounds_of
from gwd_ssc.ops.boxes import areas, at_least_float32, iou_from_areas, upright_intersection
from gwd_ssc.ops.rotated_iou import rotated_intersection
from gwd_ssc.ops.waiting import nonzero_of_chunks, rows_at_once, waiting_is_free

# Keeps a pair whose cheap upper bound falls short only by rounding.
_SLACK = 0.999


class IoURule(NamedTuple):
    """The settings of `assign_by_iou`."""

    positive_iou: float
    negative_iou: float
    best_anchor_iou: float | None = None
    ignore_fraction: float = 0.5


def assign_by_iou(
    anchors: Tensor,
    objects: Tensor,
    ignored: Tensor | None = None,
    *,
    positive_iou: float,
    negative_iou: float,
    best_anchor_iou: float | None = None,
    ignore_fraction: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """For each anchor: its object's index, BACKGROUND or IGNORED; and its highest IoU.

    All boxes are upright (N, 4) or all are rotated (N, 5). An anchor takes its best object from
    `positive_iou` up (the first of equals), is background below `negative_iou`, and is ignored in
    between. With `best_anchor_iou`, each object also takes its best anchors if they touch it and
    reach that IoU (the last object wins a shared one).

    An `ignored` region never takes a positive. It takes the background anchors that have more than
    `ignore_fraction` of their area in it, and those that would not be background if it counted.

    The IoU returned is exact from `negative_iou` up, and a lower bound below that.
    """
    rule = IoURule(positive_iou, negative_iou, best_anchor_iou, ignore_fraction)
    found = assign_batch_by_iou(anchors[None], BatchObjects.of_one_image(objects, ignored), rule)
    return found.matched[0], found.overlaps[0]


@torch.no_grad()
def assign_batch_by_iou(
    anchors: Tensor,
    objects: BatchObjects,
    rule: IoURule,
    valid: Tensor | None = None,
    blocks: Tensor | None = None,
) -> Assignment:
    """`assign_by_iou` for every image of a batch, with one wait for a GPU.

    Args:
        anchors: (B, N, 4 or 5), or (1, N, 4 or 5) if the images share them.
        valid: (B, N). The other anchors take no part, and are IGNORED.
        blocks: from `grid_blocks`, which speeds up the search and does not change its result.
    """
    if not 0 < rule.negative_iou <= rule.positive_iou:
        given = f"{rule.negative_iou}, {rule.positive_iou}"
        raise ValueError(f"need 0 < negative_iou <= positive_iou: {given}")
    anchors = at_least_float32(anchors)
    batch_size, count = objects.batch_size, anchors.shape[1]
    if not len(objects.boxes) or not count:
        return Assignment.all_background(anchors, batch_size, valid)
    if blocks is None:
        blocks = consecutive_blocks(count, anchors.device)
    pairs = _Search(anchors, objects, rule, valid, blocks).pairs_that_matter()

    # The regions are matched as the objects are, in a second copy of the batch.
    size = batch_size * count
    copies = 2 if objects.has_ignored else 1
    slots = pairs.slots + size * (pairs.boxes >= objects.first_ignored)
    matched, highest = _match(pairs, slots, copies * size, len(objects.boxes), rule)
    if objects.has_ignored:
        matched, by_regions = matched.view(2, size)
        covered = _group_max(pairs.covers.to(highest), pairs.slots, size) > 0
        excused = covered | (by_regions != BACKGROUND)
        matched = matched.masked_fill(excused & (matched == BACKGROUND), IGNORED)
        highest = highest[:size].clone()  # A view would keep the second copy alive.
    shape = batch_size, count
    return Assignment(matched.view(shape), highest.view(shape), len(slots)).within(valid)


class _Pairs(NamedTuple):
    boxes: Tensor  # Rows of `BatchObjects.boxes`.
    slots: Tensor  # image × N + anchor.
    ious: Tensor
    covers: Tensor  # Whether the box is a region, and holds `ignore_fraction` of the anchor.


def _match(
    pairs: _Pairs, slots: Tensor, size: int, box_count: int, rule: IoURule
) -> tuple[Tensor, Tensor]:
    """For each of `size` slots, its box, BACKGROUND or IGNORED; and its highest IoU."""
    boxes, ious = pairs.boxes, pairs.ious
    highest = _group_max(ious, slots, size)
    matched = torch.full_like(highest, BACKGROUND, dtype=torch.long)
    matched.masked_fill_(highest >= rule.negative_iou, IGNORED)

    # A pair that loses offers a value that never wins: selecting the others would stall a GPU.
    wins = (ious >= rule.positive_iou) & (ious == highest[slots])
    matched.masked_fill_(highest >= rule.positive_iou, box_count)
    matched.scatter_reduce_(0, slots, boxes.where(wins, box_count), "amin")
    if rule.best_anchor_iou is not None:
        best = _group_max(ious, boxes, box_count)
        wins = (ious == best[boxes]) & (ious >= rule.best_anchor_iou) & (ious > 0)
        claims = boxes.where(wins, IGNORED)
        matched.scatter_reduce_(0, slots, torch.where(wins, IGNORED, box_count), "amin")
        matched.scatter_reduce_(0, slots, claims, "amax")
    return matched, highest


class _Search:
    """Finds every pair of a box and an anchor that can change the result, and some others."""

    def __init__(
        self,
        anchors: Tensor,
        objects: BatchObjects,
        rule: IoURule,
        valid: Tensor | None,
        blocks: Tensor,
    ) -> None:
        self.anchors, self.objects, self.rule, self.valid = anchors, objects, rule, valid
        self.blocks = AnchorBlocks(anchors, blocks)
        self.boxes = objects.boxes.to(anchors)
        self.bounds, self.areas = bounds_of(self.boxes), areas(self.boxes)
        # The IoU from which a pair matters. It is lower for a box that no anchor fits well.
        self.needed = torch.full_like(self.areas, rule.negative_iou)

    def pairs_that_matter(self) -> _Pairs:
        boxes = torch.arange(len(self.boxes), device=self.boxes.device)
        # A GPU's chunks grow with the batch, so that their number does not.
        images = self.objects.batch_size
        step = rows_at_once(boxes, len(self.blocks.members), cpu=1 << 19, gpu=images << 22)
        near = nonzero_of_chunks(map(self._near_blocks, boxes.split(step)))
        step = rows_at_once(near, BLOCK, cpu=1 << 17, gpu=images << 17)
        found = [self._pairs_in_blocks(*chunk.unbind(1)) for chunk in near.split(step)]
        return _Pairs(*map(torch.cat, zip(*found, strict=True)))

    def _near_blocks(self, boxes: Tensor) -> Tensor:
        """(boxes, blocks): whether the block may hold an anchor that matters to the box."""
        limits = self.blocks.bound_blocks(*self._describe(boxes))
        if self.rule.best_anchor_iou is not None:
            # Any anchor's IoU is a floor for the best one's. Try those of a promising block.
            members = self.blocks.members[limits[1].nan_to_num(0).argmax(dim=1)]
            tried = self._measure(boxes[:, None].expand_as(members).flatten(), members.flatten())
            reached = tried.ious.view_as(members).amax(dim=1)
            self.needed[boxes] = reached.clamp(max=self.rule.negative_iou)
        return self._may_matter(boxes, *limits)

    def _pairs_in_blocks(self, boxes: Tensor, blocks: Tensor) -> _Pairs:
        members = self.blocks.members.index_select(0, blocks)
        if not waiting_is_free(members):
            return self._measure(boxes[:, None].expand_as(members).flatten(), members.flatten())
        limits = self.blocks.bound_members(*self._describe(boxes), blocks)
        if self.rule.best_anchor_iou is not None:
            self._raise_needed(boxes, members, limits[1])
        rows, places = self._may_matter(boxes, *limits).nonzero(as_tuple=True)
        return self._measure(boxes[rows], members[rows, places])

    def _raise_needed(self, boxes: Tensor, members: Tensor, iou_limits: Tensor) -> None:
        """Try each box's most promising anchors, for a higher floor than its one block gave."""
        limits, places = iou_limits.nan_to_num(0).max(dim=1)
        (rows,) = (limits == _group_max(limits, boxes, len(self.boxes))[boxes]).nonzero().T
        tried = self._measure(boxes[rows], members[rows, places[rows]])
        reached = tried.ious.clamp(max=self.rule.negative_iou)
        self.needed.scatter_reduce_(0, tried.boxes, reached, "amax")

    def _describe(self, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.bounds[boxes], self.areas[boxes], self.objects.images[boxes]

    def _may_matter(self, boxes: Tensor, shared: Tensor, ious: Tensor, sizes: Tensor) -> Tensor:
        needed = (self.needed[boxes] * _SLACK).clamp(min=torch.finfo(ious.dtype).tiny)
        matters = ious >= needed[:, None]
        if self.objects.has_ignored:
            is_region = boxes >= self.objects.first_ignored
            matters |= (shared > _SLACK * self.rule.ignore_fraction * sizes) & is_region[:, None]
        return matters

    def _measure(self, boxes: Tensor, anchors: Tensor) -> _Pairs:
        slots = self.objects.images[boxes] * self.anchors.shape[1] + anchors
        rows = anchors if len(self.anchors) == 1 else slots
        first = self.boxes.index_select(0, boxes)
        second = self.anchors.flatten(0, 1).index_select(0, rows)
        if first.shape[1] == 5:
            first, second = first.double(), second.double()
            shared = rotated_intersection(first, second)
        else:
            shared = upright_intersection(first, second)
        if self.valid is not None:
            shared = shared * self.valid.flatten()[slots]
        sizes = areas(second)
        ious = iou_from_areas(shared, areas(first), sizes).to(self.boxes.dtype).nan_to_num_(0)
        is_region = boxes >= self.objects.first_ignored
        return _Pairs(boxes, slots, ious, is_region & (shared > self.rule.ignore_fraction * sizes))


def _group_max(values: Tensor, groups: Tensor, size: int) -> Tensor:
    return values.new_zeros(size).scatter_reduce_(0, groups, values, "amax")
