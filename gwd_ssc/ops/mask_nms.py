"""Greedy non-maximum suppression of binary masks."""

from collections.abc import Sequence

import numpy as np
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
    patches, boxes = [], np.zeros((len(masks), 4), dtype=np.int64)
    for index, mask in enumerate(masks):
        patch, x, y = _trim(mask.bool().cpu().numpy())
        if origins is not None:
            x, y = x + origins[index][0], y + origins[index][1]
        patches.append(patch)
        boxes[index] = x, y, x + patch.shape[1], y + patch.shape[0]
    areas = np.array([np.count_nonzero(patch) for patch in patches])

    def within(index: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        (x1, y1), (x2, y2) = low - boxes[index, :2], high - boxes[index, :2]
        return patches[index][y1:y2, x1:x2]

    kept = []
    undecided = scores.sort(descending=True, stable=True).indices.cpu().numpy()
    while len(undecided):
        best, rest = undecided[0], undecided[1:]
        kept.append(best)
        low = np.maximum(boxes[rest, :2], boxes[best, :2])
        high = np.minimum(boxes[rest, 2:], boxes[best, 2:])
        shared = np.zeros(len(rest))
        for k in np.flatnonzero((low < high).all(axis=1)):
            both = within(best, low[k], high[k]) & within(rest[k], low[k], high[k])
            shared[k] = np.count_nonzero(both)
        if over == "smaller":
            whole = np.minimum(areas[rest], areas[best])
        else:
            whole = areas[rest] + areas[best] - shared
        undecided = rest[shared / np.maximum(whole, 1) <= threshold]
    return torch.tensor(kept, dtype=torch.long, device=scores.device)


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
