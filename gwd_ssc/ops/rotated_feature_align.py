"""The sampling step of stock R3Det. Ours is in `feature_align`."""

import torch
from torch import Tensor

from gwd_ssc.ops.bilinear import cell_rows, summed_samples
from gwd_ssc.ops.boxes import rotated_to_corners


def rotated_feature_align(
    features: Tensor, boxes: Tensor, spatial_scale: float, points: int = 1
) -> Tensor:
    """Add to each cell of (B, C, H, W) features what they hold at that cell's box.

    As in mmcv, a box is read as (cy, cx, w, h, angle). MMRotate passes (cx, cy, …) and so samples
    the transposed position, and its published weights were trained that way.

    Args:
        boxes: (B, H, W, 5), or the same values in any shape. They get no gradient.
        points: 1 samples the centre, and 5 the corners too.
    """
    cells = cell_rows(features)
    cy, cx, w, h, angle = boxes.detach().reshape(-1, 5).to(cells.dtype).unbind(1)
    x, y = cx[:, None], cy[:, None]
    if points == 5:
        corners = rotated_to_corners(torch.stack([cx, cy, w, h, angle], dim=1))
        x, y = torch.cat([x, corners[..., 0]], dim=1), torch.cat([y, corners[..., 1]], dim=1)
    count, height, width, _ = cells.shape
    images = torch.arange(count, device=cells.device).repeat_interleave(height * width)
    sampled = summed_samples(cells, images, x * spatial_scale, y * spatial_scale)
    return sampled.view_as(cells).add_(cells).movedim(-1, 1)
