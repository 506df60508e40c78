"""Assignment that follows the predictions, among the anchors nearest by Gaussian distance."""

import torch
from torch import Tensor

from gwd_ssc.ops.assignment import BACKGROUND, IGNORED, Assignment, BatchObjects
from gwd_ssc.ops.box_index import bounds_of
from gwd_ssc.ops.boxes import areas, upright_intersection
from gwd_ssc.ops.rotated_iou import paired_rotated_iou, rotated_intersection
from gwd_ssc.ops.waiting import rows_at_once, rows_covering

# An anchor is excused if more than this much of its box lies in an ignored region.
_IGNORE_FRACTION = 0.5


def assign_by_gaussian(
    anchors: Tensor, boxes: Tensor, logits: Tensor, objects: Tensor, labels: Tensor, candidates: int
) -> tuple[Tensor, Tensor]:
    """For each anchor: its object's index or BACKGROUND; and its box's IoU with that object.

    `boxes` and (N, classes) `logits` are the anchors' predictions. An object's `candidates` are the
    nearest anchors, so one too small or thin to overlap any well has them too. It takes as many as
    their boxes' IoUs add up to, and at least one, by falling IoU³ · √score. An anchor that two
    objects take goes to the one that its box fits better, or to the last of equals.
    """
    batch = anchors[None], boxes[None], logits[None], BatchObjects.of_one_image(objects)
    found = assign_batch_by_gaussian(*batch, labels, candidates)
    return found.matched[0], found.overlaps[0]


@torch.no_grad()
def assign_batch_by_gaussian(
    anchors: Tensor,
    boxes: Tensor,
    logits: Tensor,
    objects: BatchObjects,
    labels: Tensor,
    candidates: int,
    valid: Tensor | None = None,
) -> Assignment:
    """`assign_by_gaussian` for every image of a batch, with no wait for a GPU.

    An ignored region takes its candidates out of the background, with the anchors that predict a
    box mostly inside it.

    Args:
        anchors: (B, N, 5), or (1, N, 5) if the images share them.
        valid: (B, N). The other anchors take no part, and are IGNORED.
    """
    batch_size, count = boxes.shape[:2]
    if not len(objects.boxes):
        return Assignment.all_background(boxes, batch_size, valid)
    near = nearest_anchors(anchors, objects, min(candidates, count), valid)
    slots = objects.images[:, None] * count + near
    own, of_regions = slots[: objects.first_ignored], slots[objects.first_ignored :]

    owners = torch.arange(len(own), device=own.device)[:, None].expand_as(own)
    predicted = boxes.flatten(0, 1)[own.flatten()]
    ious = paired_rotated_iou(predicted, objects.boxes[owners.flatten()]).view_as(own)
    if valid is not None:  # An image may have fewer valid anchors than there are candidates.
        ious = ious * valid.flatten()[own]
    scores = logits.flatten(0, 1)[own, labels[:, None]].sigmoid()
    fit = ious**3 * scores.sqrt()
    # Stable, so that the nearest comes first where no box touches the object yet.
    rank = fit.sort(dim=1, descending=True, stable=True).indices.argsort(dim=1)
    taken = rank < ious.sum(dim=1, keepdim=True).round().clamp(min=1)

    quality = boxes.new_zeros(batch_size * count)
    quality.scatter_reduce_(0, own.flatten(), (ious * taken).flatten(), "amax")
    winners = owners.where(taken & (ious == quality[own]), BACKGROUND)
    matched = torch.full_like(quality, BACKGROUND, dtype=torch.long)
    matched.scatter_reduce_(0, own.flatten(), winners.flatten(), "amax")
    if objects.has_ignored:
        excused = _mostly_in_a_region(boxes, objects).index_fill_(0, of_regions.flatten(), True)
        matched.masked_fill_(excused & (matched == BACKGROUND), IGNORED)
    shape = batch_size, count
    return Assignment(matched.view(shape), quality.view(shape), own.numel()).within(valid)


def nearest_anchors(
    anchors: Tensor, objects: BatchObjects, count: int, valid: Tensor | None = None
) -> Tensor:
    """(boxes, count) indices, nearest first, by the GWD without its term for the angle.

    That term is zero for square anchors, and the rest is a Euclidean distance.
    """
    grid, points = _as_points(anchors), _as_points(objects.boxes)
    step = rows_at_once(grid, grid.shape[1], cpu=1 << 20, gpu=objects.batch_size << 22)
    nearest = []
    for chunk, images in zip(points.split(step), objects.images.split(step), strict=True):
        if len(grid) == 1:
            distances = torch.cdist(chunk, grid[0])
        else:
            distances = torch.cdist(chunk[:, None], grid[images])[:, 0]
        if valid is not None:
            distances.masked_fill_(~valid[images], torch.inf)
        nearest.append(distances.topk(count, largest=False).indices)
    return torch.cat(nearest)


def _as_points(boxes: Tensor) -> Tensor:
    half_sides = boxes[..., 2:4].sort(dim=-1).values / 2
    return torch.cat([boxes[..., :2], half_sides], dim=-1).double()  # `cdist` subtracts squares.


def _mostly_in_a_region(boxes: Tensor, objects: BatchObjects) -> Tensor:
    """(B × N,): which of (B, N, 5) boxes lie mostly in an ignored region of their image."""
    batch_size, count = boxes.shape[:2]
    boxes = boxes.flatten(0, 1)
    # Each coordinate is contiguous, so that arithmetic on it is vectorised.
    bounds = bounds_of(boxes).T.contiguous().view(4, batch_size, count)
    needed = _IGNORE_FRACTION * areas(boxes)
    hits = torch.zeros_like(needed)

    def may_hold(regions: Tensor, images: Tensor) -> Tensor:
        own_bounds = bounds.index_select(1, images).movedim(0, -1)
        limits = upright_intersection(bounds_of(regions)[:, None], own_bounds)
        limits.clamp_(max=areas(regions)[:, None])
        return limits > needed.view(batch_size, count)[images]

    step = rows_at_once(boxes, count, cpu=1 << 18, gpu=batch_size << 17)
    all_regions = objects.boxes[objects.first_ignored :].split(step)
    all_images = objects.images[objects.first_ignored :].split(step)
    for regions, images in zip(all_regions, all_images, strict=True):
        pairs = rows_covering(may_hold(regions, images).flatten())
        region = pairs // count
        slots = images[region] * count + pairs % count
        inside = rotated_intersection(regions[region], boxes[slots]) > needed[slots]
        hits.index_add_(0, slots, inside.to(hits))
    return hits > 0
