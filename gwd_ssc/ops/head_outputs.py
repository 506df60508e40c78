"""A dense head's maps, in the order of its anchors."""

from collections.abc import Sequence

import torch
from torch import Tensor


def by_anchor(levels: Sequence[Tensor], width: int) -> Tensor:
    """Each level's (B, anchors a cell × width, H, W) map, joined as (B, anchors, width)."""
    by_level = [level.permute(0, 2, 3, 1).reshape(level.shape[0], -1, width) for level in levels]
    return torch.cat(by_level, dim=1)
