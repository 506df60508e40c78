"""RoI pooling: deformable with one group, as SNIPER uses it, and RoIAlign over a pyramid."""

from collections.abc import Sequence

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
    shape = (len(rois), 2, output_size, output_size)
    if offsets is not None and offsets.shape != shape:
        raise ValueError(f"offsets must have shape {shape}, got {tuple(offsets.shape)}")
    table, (height, width) = at_least_float32(_cell_rows(features)), features.shape[2:]
    boxes = rois[:, 1:].to(table) * spatial_scale
    first_cells = rois[:, 0].long() * (height * width)
    sizes = torch.full_like(first_cells, height), torch.full_like(first_cells, width)
    shifts = None if offsets is None else gamma * offsets.to(table)
    return _pool(table, first_cells, *sizes, boxes, shifts, output_size, samples)


def pyramid_roi_align(
    maps: Sequence[Tensor],
    strides: Sequence[int],
    rois: Tensor,
    levels: Tensor,
    output_size: int,
    samples: int,
) -> Tensor:
    """`deform_roi_pool` without offsets, each RoI on the map that its entry of `levels` names.

    The maps are copied into one table. Sorting the RoIs by level instead would stall a GPU.
    """
    tables = [_cell_rows(features) for features in maps]
    table = at_least_float32(torch.cat(tables))

    def of_each_roi(values: Sequence[int]) -> Tensor:
        chosen = torch.full_like(levels, values[0])
        for level, value in enumerate(values[1:], 1):
            chosen.masked_fill_(levels == level, value)
        return chosen

    starts = of_each_roi([sum(map(len, tables[:level])) for level in range(len(maps))])
    heights = of_each_roi([features.shape[2] for features in maps])
    widths = of_each_roi([features.shape[3] for features in maps])
    boxes = rois[:, 1:].to(table) / of_each_roi(strides)[:, None]
    first_cells = starts + rois[:, 0].long() * heights * widths
    return _pool(table, first_cells, heights, widths, boxes, None, output_size, samples)


def _cell_rows(features: Tensor) -> Tensor:
    """(B × H × W, C). It is a view, if the channels are last in memory."""
    return features.permute(0, 2, 3, 1).flatten(0, 2)


def _pool(
    table: Tensor,
    first_cells: Tensor,
    heights: Tensor,
    widths: Tensor,
    boxes: Tensor,
    shifts: Tensor | None,
    size: int,
    samples: int,
) -> Tensor:
    """Each RoI's map starts at its row `first_cells` of the table, and its box is in cells."""
    # The axes are (RoI, bin row, bin column, sample).
    x1, y1, x2, y2 = boxes[:, :, None, None, None].unbind(dim=1)
    first_cells, heights, widths = (n.view(-1, 1, 1, 1) for n in (first_cells, heights, widths))

    # Positions as fractions of the RoI.
    steps = torch.arange(0.5, size * samples, dtype=table.dtype, device=table.device)
    steps = steps / (size * samples)
    along_x, along_y = steps.view(1, 1, -1, samples), steps.view(1, -1, 1, samples)
    if shifts is not None:
        along_x, along_y = along_x + shifts[:, 0, ..., None], along_y + shifts[:, 1, ..., None]
    columns, weights_x = _taps(x1 + along_x * (x2 - x1), widths)
    rows, weights_y = _taps(y1 + along_y * (y2 - y1), heights)

    # A bin is a weighted sum of cells. embedding_bag takes it without storing the samples.
    cells = (first_cells + rows * widths)[..., :, None] + columns[..., None, :]
    weights = weights_y[..., :, None] * weights_x[..., None, :]
    taps = (2 * samples) ** 2
    pooled = embedding_bag(
        cells.reshape(-1, taps), table, mode="sum", per_sample_weights=weights.reshape(-1, taps)
    )
    return pooled.view(len(boxes), size, size, table.shape[1]).permute(0, 3, 1, 2)


def _taps(positions: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Cells and weights that average, along one axis, the samples that fall on the map."""
    inside = (positions >= 0) & (positions <= sizes)
    share = inside.to(positions) / inside.sum(dim=-1, keepdim=True).clamp(min=1)
    last = (sizes - 1).to(positions)
    positions = (positions.nan_to_num() - 0.5).clamp(min=0).clamp(max=last)
    low = positions.detach().floor()
    fraction = positions - low
    cells = torch.cat([low, (low + 1).clamp(max=last)], dim=-1).long()
    return cells, torch.cat([(1 - fraction) * share, fraction * share], dim=-1)
