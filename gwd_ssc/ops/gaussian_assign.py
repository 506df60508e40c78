"""Assignment that follows the predictions, among the anchors nearest by Gaussian distance."""

import torch
from torch import Tensor

from gwd_ssc.ops.assign import BACKGROUND
from gwd_ssc.ops.rotated_iou import paired_rotated_iou

_DISTANCES_AT_ONCE = 1 << 23


@torch.no_grad()
def assign_by_gaussian(
    anchors: Tensor, boxes: Tensor, logits: Tensor, objects: Tensor, labels: Tensor, candidates: int
) -> tuple[Tensor, Tensor]:
    """For each anchor: its object's index or BACKGROUND; and its box's IoU with that object.

    `boxes` and (N, classes) `logits` are the anchors' predictions. An object's `candidates` are the
    nearest anchors, so one too small or thin to overlap any well has them too. It takes as many as
    their boxes' IoUs add up to, and at least one, by falling IoU³ · √score. An anchor that two
    objects take goes to the one that its box fits better, or to the last of equals.
    """
    matched = labels.new_full((len(anchors),), BACKGROUND)
    quality = boxes.new_zeros(len(anchors))
    if not len(objects):
        return matched, quality
    near = nearest_anchors(anchors, objects, candidates)
    owner = torch.arange(len(near), device=near.device)[:, None].expand_as(near)
    iou = paired_rotated_iou(boxes[near.flatten()], objects[owner.flatten()]).view_as(near)
    fit = iou**3 * logits[near, labels[:, None]].sigmoid().sqrt()
    # Stable, so that the nearest comes first where no box touches the object yet.
    rank = fit.sort(dim=1, descending=True, stable=True).indices.argsort(dim=1)
    taken = rank < iou.sum(dim=1, keepdim=True).round().clamp(min=1)
    quality.scatter_reduce_(0, near.flatten(), (iou * taken).flatten(), "amax")
    winner = owner.where(taken & (iou == quality[near]), BACKGROUND)
    return matched.scatter_reduce_(0, near.flatten(), winner.flatten(), "amax"), quality


def nearest_anchors(anchors: Tensor, objects: Tensor, count: int) -> Tensor:
    """(objects, count) indices, nearest first, by the GWD without its term for the angle.

    That term is zero for square anchors, and the rest is a Euclidean distance.
    """

    def points(boxes: Tensor) -> Tensor:
        # float64, because `cdist` subtracts squared norms.
        return torch.cat([boxes[:, :2], boxes[:, 2:4].sort(dim=1).values / 2], dim=1).double()

    grid, parts = points(anchors), points(objects).split(_DISTANCES_AT_ONCE // len(anchors) + 1)
    return torch.cat([torch.cdist(part, grid).topk(count, largest=False).indices for part in parts])
