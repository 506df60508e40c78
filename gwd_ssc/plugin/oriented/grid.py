"""What a head needs to know of its feature maps' cells, which depends on their sizes alone."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor

from gwd_ssc.ops.anchor_blocks import grid_blocks
from gwd_ssc.plugin.uploading import upload

Sizes = Sequence[Sequence[int]]  # The height and width of each level.


class HeadGrid:
    """Anchors are counted by level, row, column and then within their cell."""

    def __init__(self, generator: Any, sizes: Sizes, device: torch.device) -> None:
        self.generator, self.sizes, self.device = generator, sizes, device
        self.per_cell = generator.num_base_priors[0]

    @cached_property
    def anchors(self) -> Tensor:
        """(N, 5)."""
        # The generator would upload its base anchors, and wait, for every new size.
        generator = copy.copy(self.generator)
        generator.base_anchors = [upload(level, self.device) for level in generator.base_anchors]
        levels = generator.grid_priors(self.sizes, device=self.device)
        return torch.cat([get_box_tensor(level) for level in levels])

    @cached_property
    def blocks(self) -> Tensor:
        return grid_blocks(self.sizes, self.per_cell, self.device)

    def within(self, shapes: Tensor) -> Tensor:
        """(B, N): the anchors whose cells begin inside images of (B, 2) heights and widths."""
        inside = (self._origins < shapes[:, None]).all(dim=2)
        return inside.repeat_interleave(self.per_cell, dim=1)

    @cached_property
    def _origins(self) -> Tensor:
        """The (y, x) in pixels at which each cell begins."""
        levels = []
        for (height, width), (step_x, step_y) in zip(
            self.sizes, self.generator.strides, strict=True
        ):
            rows = torch.arange(height, device=self.device) * step_y
            columns = torch.arange(width, device=self.device) * step_x
            levels.append(torch.cartesian_prod(rows, columns))
        return torch.cat(levels)
