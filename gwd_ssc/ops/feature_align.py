"""The sampling step of R3Det's feature refinement."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from gwd_ssc.ops.boxes import at_least_float32


def sample_at_centres(features: Tensor, centres: Tensor, stride: float) -> Tensor:
    """Read (B, C, H, W) features bilinearly at (B, H, W, 2) image points (x, y).

    Cell (row, column) lies at (column, row) × stride, where MMDetection centres its anchors.
    Points beyond the map read its border.
    """
    height, width = features.shape[-2:]
    # Half precision cannot address the cells of a large map.
    source = at_least_float32(features)
    x, y = (2 * centres.to(source.dtype) / stride + 1).unbind(-1)
    # A tensor of the two sizes would be a copy to the GPU, and a constant in an exported graph.
    grid = torch.stack([x / width, y / height], dim=-1) - 1
    with torch.autocast(features.device.type, enabled=False):
        sampled = grid_sample(source, grid, padding_mode="border", align_corners=False)
    return sampled.to(features.dtype)
