"""Max-IoU assignment of anchors to objects, on the pairs that can matter."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from gwd_ssc.ops.box_index import BoxIndex, bounds_of
from gwd_ssc.ops.boxes import areas, at_least_float32, iou_from_areas, upright_intersection
from gwd_ssc.ops.rotated_iou import paired_rotated_iou, rotated_intersection

BACKGROUND, IGNORED = -1, -2
# Keeps a pair whose cheap upper bound falls short only by rounding.
_SLACK = 0.999


@torch.no_grad()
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
    if not 0 < negative_iou <= positive_iou:
        raise ValueError(f"need 0 < negative_iou <= positive_iou: {negative_iou}, {positive_iou}")
    indexed = _Anchors(at_least_float32(anchors))

    def match(boxes: Tensor) -> tuple[Tensor, Tensor]:
        box, anchor, iou = indexed.overlaps(boxes, negative_iou, best_anchor_iou is not None)
        highest = _group_max(iou, anchor, len(anchors))
        # The pairs that lose write to a spare last slot: selecting the others would stall a GPU.
        spare = len(anchors)
        result = torch.where(pad(highest, (0, 1)) < negative_iou, BACKGROUND, IGNORED)
        won = (iou >= positive_iou) & (iou == highest[anchor])
        result.scatter_reduce_(0, anchor.where(won, spare), box, "amin", include_self=False)
        if best_anchor_iou is not None:
            best = _group_max(iou, box, len(boxes))[box]
            won = (iou == best) & (iou >= best_anchor_iou) & (iou > 0)
            result.scatter_reduce_(0, anchor.where(won, spare), box, "amax", include_self=False)
        return result[:spare], highest

    result, highest = match(objects.to(indexed.boxes))
    if ignored is not None and len(ignored):
        ignored = ignored.to(indexed.boxes)
        excused = (match(ignored)[0] != BACKGROUND) | indexed.inside(ignored, ignore_fraction)
        result.masked_fill_(excused & (result == BACKGROUND), IGNORED)
    return result, highest


@torch.no_grad()
def mostly_inside(boxes: Tensor, regions: Tensor, fraction: float = 0.5) -> Tensor:
    """Which boxes have more than `fraction` of their area in one of the regions."""
    return _Anchors(boxes).inside(regions, fraction)


class _Anchors:
    def __init__(self, boxes: Tensor) -> None:
        self.boxes, self.bounds, self.areas = boxes, bounds_of(boxes), areas(boxes)
        self.rotated = boxes.shape[1] == 5
        self.index = BoxIndex(self.bounds)

    def overlaps(self, boxes: Tensor, floor: float, with_best: bool) -> tuple[Tensor, ...]:
        """(box, anchor, IoU) for the pairs that reach `floor` and, if asked, each box's best."""
        bounds, box_areas = bounds_of(boxes), areas(boxes)
        none = boxes.new_empty(0)
        found = [(none.long(), none.long(), none)]
        for i, j in self.index.pairs(bounds):
            shared = upright_intersection(bounds.index_select(0, i), self.bounds.index_select(0, j))
            area_i, area_j = box_areas.index_select(0, i), self.areas.index_select(0, j)
            if self.rotated:
                shared = shared.minimum(area_i).minimum(area_j)
            # The IoU of upright boxes, and an upper bound on that of rotated ones.
            iou = iou_from_areas(shared, area_i, area_j)
            needed = torch.full_like(box_areas, floor)
            if with_best:
                reached = _group_max(iou, i, len(boxes))
                if self.rotated:
                    top = (iou == reached.index_select(0, i)).nonzero()[:, 0]
                    exact = paired_rotated_iou(boxes[i[top]], self.boxes[j[top]])
                    reached = _group_max(exact, i[top], len(boxes))
                needed = needed.minimum(reached)
            keep = (iou >= (needed * _SLACK).index_select(0, i)).nonzero()[:, 0]
            i, j = i[keep], j[keep]
            iou = paired_rotated_iou(boxes[i], self.boxes[j]) if self.rotated else iou[keep]
            found.append((i, j, iou))
        return tuple(torch.cat(column) for column in zip(*found, strict=True))

    def inside(self, regions: Tensor, fraction: float) -> Tensor:
        bounds, region_areas = bounds_of(regions), areas(regions)
        hits = torch.zeros_like(self.areas)
        for i, j in self.index.pairs(bounds):
            needed = fraction * self.areas[j]
            hit = upright_intersection(bounds[i], self.bounds[j]).minimum(region_areas[i]) > needed
            if self.rotated:
                keep = hit.nonzero()[:, 0]
                i, j = i[keep], j[keep]
                hit = rotated_intersection(regions[i], self.boxes[j]) > needed[keep]
            hits.index_add_(0, j, hit.to(hits))
        return hits > 0


def _group_max(values: Tensor, groups: Tensor, size: int) -> Tensor:
    return values.new_zeros(size).scatter_reduce_(0, groups, values, "amax")
