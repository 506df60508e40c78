"""Scoring a box by what several scales of the image say of it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.ops import box_iou

_SAME_OBJECT = 0.5  # IoU


def voted_scores(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor,
    found_at: Tensor,
    factors: Sequence[float],
    edges: Sequence[float],
) -> Tensor:
    """Each of (N, 4) boxes' mean score over the scales that see it well; 0 if its own does not.

    Another scale's vote is its best score for the same object and label, or 0. Where no scale sees
    a box well, its own score stands.

    Args:
        found_at: the number of each box's scale.
        factors: by how much each scale enlarges the image.
        edges: the shortest and the longest edge that a scale sees well, in its own pixels. Nothing
            is too small for the finest scale, or too large for the coarsest.
    """
    if not len(boxes):
        return scores
    zoom = boxes.new_tensor(factors)[:, None]
    short, long = (boxes[:, 2:] - boxes[:, :2]).aminmax(dim=1)
    sees = (short * zoom >= edges[0]) | (zoom == zoom.max())
    sees &= (long * zoom <= edges[1]) | (zoom == zoom.min())
    own = found_at == torch.arange(len(factors), device=boxes.device)[:, None]
    same = (box_iou(boxes, boxes) > _SAME_OBJECT) & (labels[:, None] == labels)
    best = torch.stack([(same * (scores * at_scale)).amax(dim=1) for at_scale in own])
    mean = (torch.where(own, scores, best) * sees).sum(dim=0) / sees.sum(dim=0)
    return torch.where(sees.any(dim=0), mean * (sees & own).any(dim=0), scores)
