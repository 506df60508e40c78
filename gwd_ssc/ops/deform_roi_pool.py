"""Deformable RoI pooling with one group, as SNIPER uses it."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gwd_ssc.ops.boxes import at_least_float32


def deform_roi_pool(
    features: Tensor,
    rois: Tensor,
    offsets: Tensor | None,
    output_size: int,
    spatial_scale: float,
    samples: int = 4,
    gamma: float = 0.1,
) -> Tensor:
    """Pool (B, C, H, W) features to (R, C, P, P), differentiably in features and offsets.

    Each bin is the mean of those of its `samples` × `samples` bilinear samples that fall on the
    map, or 0 if none does. Without offsets, on RoIs within the map, that is aligned RoIAlign.

    Args:
        rois: (R, 5) rows of (image index, x1, y1, x2, y2), in image pixels.
        offsets: (R, 2, P, P) or None. A bin moves by gamma × offset × the RoI's (width, height).
    """
    _, channels, height, width = features.shape
    shape = (len(rois), 2, output_size, output_size)
    if offsets is not None and offsets.shape != shape:
        raise ValueError(f"offsets must have shape {shape}, got {tuple(offsets.shape)}")
    table = at_least_float32(features).permute(0, 2, 3, 1).reshape(-1, channels)
    boxes = rois[:, 1:, None, None, None].to(table) * spatial_scale

    # Positions as fractions of the RoI, with axes (RoI, bin row, bin column, sample).
    steps = (torch.arange(output_size * samples).to(table) + 0.5) / (output_size * samples)
    along_x, along_y = steps.view(1, 1, -1, samples), steps.view(1, -1, 1, samples)
    if offsets is not None:
        shift = gamma * offsets[..., None].to(table)
        along_x, along_y = along_x + shift[:, 0], along_y + shift[:, 1]
    columns, weights_x = _taps(boxes[:, 0] + along_x * (boxes[:, 2] - boxes[:, 0]), width)
    rows, weights_y = _taps(boxes[:, 1] + along_y * (boxes[:, 3] - boxes[:, 1]), height)

    # A bin is a weighted sum of cells. embedding_bag takes it without storing the samples.
    rows = rows + rois[:, 0, None, None, None].long() * height
    cells = (rows * width)[..., :, None] + columns[..., None, :]
    weights = weights_y[..., :, None] * weights_x[..., None, :]
    taps = (2 * samples) ** 2
    pooled = embedding_bag(
        cells.reshape(-1, taps), table, mode="sum", per_sample_weights=weights.reshape(-1, taps)
    )
    return pooled.view(len(rois), output_size, output_size, channels).permute(0, 3, 1, 2)


def _taps(positions: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Cells and weights that average, along one axis, the samples that fall on the map."""
    inside = (positions >= 0) & (positions <= size)
    share = inside.to(positions) / inside.sum(dim=-1, keepdim=True).clamp(min=1)
    positions = (positions.nan_to_num() - 0.5).clamp(0, size - 1)
    low = positions.detach().floor()
    fraction = positions - low
    cells = torch.cat([low, (low + 1).clamp(max=size - 1)], dim=-1).long()
    return cells, torch.cat([(1 - fraction) * share, fraction * share], dim=-1)
