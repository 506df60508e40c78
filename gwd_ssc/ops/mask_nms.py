"""Greedy non-maximum suppression of binary masks."""

from collections.abc import Sequence

import numpy as np
import shapely
import torch
from torch import Tensor


def mask_nms(
    masks: Tensor | Sequence[Tensor],
    scores: Tensor,
    threshold: float,
    origins: Sequence[tuple[int, int]] | None = None,
    over: str = "smaller",
) -> Tensor:
    """Indices of the masks to keep, by falling score; the lower index wins a tie.

    A mask goes when its overlap with a kept mask is strictly above `threshold`. An empty mask
    overlaps nothing.

    Args:
        masks: (N, H, W), or N 2-D patches of any sizes. Non-zero is inside.
        origins: the (x, y) of each patch's first pixel, so that no mask need be image-sized.
        over: what divides the intersection: the 'smaller' area (Eq. 9) or the 'union'.
    """
    if over not in ("smaller", "union"):
        raise ValueError(f"over must be 'smaller' or 'union', got {over!r}")
    if scores.shape != (len(masks),):
        raise ValueError(f"scores must have shape ({len(masks)},), got {tuple(scores.shape)}")
    # The work is a chain of small, dependent steps, which suits the host on any device.
    order = scores.sort(descending=True, stable=True).indices
    patches, boxes = [], []
    for index in order.tolist():
        patch, x, y = _trim(masks[index].bool().cpu().numpy())
        if origins is not None:
            x, y = x + origins[index][0], y + origins[index][1]
        patches.append(patch)
        boxes.append((x, y, x + patch.shape[1], y + patch.shape[0]))
    areas = [int(np.count_nonzero(patch)) for patch in patches]

    def overlap(i: int, j: int) -> float:
        left, top = map(max, boxes[i][:2], boxes[j][:2])
        right, bottom = map(min, boxes[i][2:], boxes[j][2:])
        first, second = (
            patches[k][top - y : bottom - y, left - x : right - x]
            for k, (x, y, _, _) in ((i, boxes[i]), (j, boxes[j]))
        )
        shared = int(np.count_nonzero(first & second))
        whole = min(areas[i], areas[j]) if over == "smaller" else areas[i] + areas[j] - shared
        return shared / max(whole, 1)

    alive = np.ones(len(boxes), dtype=bool)
    tree = shapely.STRtree(shapely.box(*np.reshape(boxes, (-1, 4)).T))
    for best, box in enumerate(tree.geometries):
        # Only survivors look for neighbours, so a pile of masks never becomes all its pairs.
        if alive[best]:
            rivals = tree.query(box)
            for rival in rivals[alive[rivals] & (rivals > best)].tolist():
                alive[rival] = overlap(best, rival) <= threshold
    return order[torch.from_numpy(alive).to(order.device)]


def _trim(mask: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The smallest patch that holds the mask, and its x and y."""
    if mask.ndim != 2:
        raise ValueError(f"each mask must have shape (H, W), got {mask.shape}")
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return np.zeros((0, 0), dtype=bool), 0, 0
    band = mask[rows[0] : rows[-1] + 1]
    columns = np.flatnonzero(band.any(axis=0))
    return band[:, columns[0] : columns[-1] + 1].copy(), int(columns[0]), int(rows[0])
