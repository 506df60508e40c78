"""Greedy non-maximum suppression of rotated boxes."""

import torch
from torch import Tensor

from gwd_ssc.geometry.greedy import survivors
from gwd_ssc.ops.box_index import BoxIndex, bounds_of, spatial_order
from gwd_ssc.ops.boxes import at_least_float32, check_rotated
from gwd_ssc.ops.rotated_iou import paired_rotated_iou

_FIRST_ROUND, _LARGEST_ROUND = 128, 2048


@torch.no_grad()
def rotated_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None
) -> Tensor:
    """Indices of the (N, 5) boxes to keep, by falling score; the lower index wins a tie.

    A box goes when its IoU with a kept box is strictly above `iou_threshold`. With `labels`, only
    boxes of one label compete.
    """
    check_rotated("boxes", boxes)
    if scores.shape != boxes.shape[:1]:
        raise ValueError(f"scores must have shape ({len(boxes)},), got {tuple(scores.shape)}")
    order = scores.sort(descending=True, stable=True).indices
    boxes = at_least_float32(boxes)[order]
    groups = torch.zeros_like(order) if labels is None else labels[order]
    bounds = bounds_of(boxes)

    def conflicts(winners: Tensor, others: Tensor) -> Tensor:
        found = [order.new_empty(2, 0)]
        for i, j in BoxIndex(bounds[others]).pairs(bounds[winners]):
            pairs = torch.stack([winners[i], others[j]])
            pairs = pairs[:, (pairs[0] < pairs[1]) & (groups[pairs[0]] == groups[pairs[1]])]
            iou = paired_rotated_iou(boxes[pairs[0]], boxes[pairs[1]])
            found.append(pairs[:, iou > iou_threshold])
        return torch.cat(found, dim=1)

    # Each round settles the best undecided boxes among themselves and lets only the survivors
    # suppress the rest, so a crowd of duplicates costs one IoU a box instead of one a pair.
    alive = torch.ones_like(order, dtype=torch.bool)
    undecided = spatial_order(bounds)
    size = _FIRST_ROUND
    while len(undecided):
        in_round = undecided <= undecided.kthvalue(min(size, len(undecided))).values
        best, undecided = undecided[in_round], undecided[~in_round]
        alive &= alive.new_tensor(survivors(len(alive), *conflicts(best, best).cpu().numpy()))
        if len(undecided):
            alive[conflicts(best[alive[best]], undecided)[1]] = False
            undecided = undecided[alive[undecided]]
        size = min(2 * size, _LARGEST_ROUND)
    return order[alive]
