"""Objects' polygons as tensors of edges, and the mask targets that are drawn from them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

# Objects × edges × columns worked on at once.
_BUDGET = 1 << 23
_FINE = 5  # COCO's masks put vertices on a grid this much finer than their pixels.


def outline_edges(objects: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """(N, E, 4) edges (x0, y0, x1, y1), and (N, E) which of its object's polygons each is in.

    An object is one or more polygons, as (K, 2) or flat arrays. One with fewer than E edges is
    padded with edges of no length, at its first point.
    """
    rings = [np.reshape(ring, (-1, 2)) for polygons in objects for ring in polygons]
    ring_counts = np.array([len(polygons) for polygons in objects])
    sizes = np.array([len(ring) for ring in rings])
    points = np.concatenate(rings, dtype=np.float64)
    ring_starts, first_rings = sizes.cumsum() - sizes, ring_counts.cumsum() - ring_counts
    following = np.arange(1, len(points) + 1)
    following[ring_starts + sizes - 1] = ring_starts

    ring = np.arange(len(rings)).repeat(sizes)
    owner = np.arange(len(objects)).repeat(ring_counts)[ring]
    object_starts = ring_starts[first_rings]
    place = np.arange(len(points)) - object_starts[owner]
    edges = np.tile(points[object_starts, None], (1, place.max() + 1, 2))
    edges[owner, place] = np.hstack([points, points[following]])
    pieces = np.zeros(edges.shape[:2], np.int64)
    pieces[owner, place] = ring - first_rings[owner]
    return edges, pieces


def fill_outlines(
    edges: Tensor, pieces: Tensor, most_pieces: int, boxes: Tensor, size: tuple[int, int]
) -> Tensor:
    """(N, height, width) masks of what each of (N, 4) boxes shows of its object.

    They follow COCO's rounding, so they are the targets that MMDetection draws on the host.
    `edges` and `pieces` are as `outline_edges` gives them, and `pieces` are under `most_pieces`.
    """
    height, width = size
    sides = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
    scales = torch.stack([width / sides[:, 0], height / sides[:, 1]], dim=1)
    ends = (edges.unflatten(2, (2, 2)) - boxes[:, None, None, :2]) * scales[:, None, None]
    fine_edges = (ends * _FINE + 0.5).long().flatten(2)

    step = max(1, _BUDGET // (edges.shape[1] * width))
    masks = []
    for own_edges, own_pieces in zip(fine_edges.split(step), pieces.split(step), strict=True):
        # Down each column, a polygon begins or ends wherever one of its edges crosses.
        rows = _crossed_rows(own_edges, height, width) + own_pieces[..., None] * (height + 1)
        crossings = rows.new_zeros(len(rows), most_pieces * (height + 1), width, dtype=torch.int32)
        crossings.scatter_add_(1, rows, torch.ones_like(rows, dtype=torch.int32))
        crossings = crossings.unflatten(1, (most_pieces, height + 1))[:, :, :height]
        masks.append((crossings.cumsum(dim=2, dtype=torch.int32) & 1).amax(dim=1).bool())
    return torch.cat(masks)


def _crossed_rows(edges: Tensor, height: int, width: int) -> Tensor:
    """(N, E, width): the first row past each edge in each column, or `height` if it is not there.

    COCO walks along an edge on the fine grid, and notes the upper end of the step that passes a
    column's centre. That is the edge's own height there less half a step, kept here in integers.
    """
    x0, y0, x1, y1 = edges[..., None].unbind(dim=2)
    run, rise = (x1 - x0).abs(), (y1 - y0) * (x1 - x0).sign()
    # Twice each centre, since it lies between two points of the fine grid.
    centres = torch.arange(_FINE, 2 * _FINE * width, 2 * _FINE, device=edges.device)
    crosses = (2 * x0 < centres) != (2 * x1 < centres)
    # These are in fine steps, times 2 × run.
    heights = 2 * run * y0 + rise * (centres - 2 * x0)
    half_step = rise.abs().minimum(run) + (rise > run)
    row_height = 2 * _FINE * run.clamp(min=1)
    rows = (heights - half_step + _FINE * run).div(row_height, rounding_mode="floor")
    return rows.clamp(0, height).masked_fill(~crosses, height)
