"""RoIAlign for rotated boxes."""

import torch
from torch import Tensor

from gwd_ssc.ops.bilinear import cell_rows, summed_samples


def rotated_roi_align(
    features: Tensor,
    rois: Tensor,
    output_size: tuple[int, int],
    spatial_scale: float,
    sampling_ratio: int = 0,
    aligned: bool = True,
) -> Tensor:
    """Average (B, C, H, W) features in each bin of (N, 6) RoIs, as (N, C, rows, columns).

    Args:
        rois: an image's index, then a rotated box. They get no gradient.
        sampling_ratio: the samples along each side of a bin. With 0, one for each cell or part.
        aligned: a cell's centre lies at 0.5. Otherwise it lies at 0, and a side is at least a cell.
    """
    cells = cell_rows(features)
    rois = rois.detach().to(cells.dtype)
    centres = rois[:, 1:3] * spatial_scale - (0.5 if aligned else 0)
    sides = rois[:, 3:5] * spatial_scale
    sides = sides if aligned else sides.clamp(min=1)
    scaled = torch.cat([rois[:, :1], centres, sides, rois[:, 5:]], dim=1)
    if sampling_ratio > 0:
        return _pooled(cells, scaled, output_size, (sampling_ratio, sampling_ratio))

    pooled = cells.new_zeros(len(rois), cells.shape[-1], *output_size)
    samples = (sides.flip(1) / sides.new_tensor(output_size)).ceil()
    for down, across in samples[(samples > 0).all(dim=1)].unique(dim=0).long().tolist():
        alike = (samples[:, 0] == down) & (samples[:, 1] == across)
        pooled[alike] = _pooled(cells, scaled[alike], output_size, (down, across))
    return pooled


def _pooled(cells: Tensor, rois: Tensor, bins: tuple[int, int], samples: tuple[int, int]) -> Tensor:
    """`rois` are in cells. `bins`, and the `samples` in each, are counted down and then across."""
    (rows, columns), (down, across) = bins, samples
    _, cx, cy, w, h, angle = rois.T[..., None, None, None, None]
    v = h * _even_steps(rows * down, rois).view(rows, 1, down, 1)
    u = w * _even_steps(columns * across, rois).view(1, columns, 1, across)
    cos, sin = angle.cos(), angle.sin()
    x = (cx + u * cos - v * sin).reshape(-1, down * across)
    y = (cy + u * sin + v * cos).reshape(-1, down * across)
    images = rois[:, 0].long().repeat_interleave(rows * columns)
    means = summed_samples(cells, images, x, y).div_(down * across)
    return means.view(len(rois), rows, columns, cells.shape[-1]).movedim(-1, 1)


def _even_steps(count: int, like: Tensor) -> Tensor:
    """The middles of `count` equal parts of −0.5 to 0.5."""
    return (torch.arange(count, dtype=like.dtype, device=like.device) + 0.5) / count - 0.5
