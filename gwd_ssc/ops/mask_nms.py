"""Greedy non-maximum suppression of binary masks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gwd_ssc.geometry.masks import Patch
from gwd_ssc.geometry.nms import patch_nms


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
    patches = []
    for index in order.tolist():
        x, y = (0, 0) if origins is None else origins[index]
        patches.append(_smallest_patch(masks[index].bool().cpu().numpy(), x, y))
    alive = patch_nms(patches, threshold, over)
    return order[torch.from_numpy(alive).to(order.device)]


def _smallest_patch(mask: np.ndarray, x: int, y: int) -> Patch:
    """A mask whose first pixel is at (x, y), without its empty border."""
    if mask.ndim != 2:
        raise ValueError(f"each mask must have shape (H, W), got {mask.shape}")
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return Patch(np.zeros((0, 0), dtype=bool), x, y)
    band = mask[rows[0] : rows[-1] + 1]
    columns = np.flatnonzero(band.any(axis=0))
    pixels = band[:, columns[0] : columns[-1] + 1].copy()
    return Patch(pixels, x + int(columns[0]), y + int(rows[0]))
