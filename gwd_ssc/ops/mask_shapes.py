"""From a mask head's d × d probabilities, which span a box, to pixels and to a polygon."""

import math
from collections.abc import Sequence

import contourpy
import numpy as np
import shapely
import torch
from torch import Tensor

# In pixels. Marching squares gives a vertex a cell, most of them on straight stretches.
_SIMPLIFY = 0.1


def paste_mask(
    probs: Tensor, box: Sequence[float], threshold: float = 0.5
) -> tuple[Tensor, tuple[int, int]]:
    """The binary mask over just the pixels of its box, and the (x, y) of the first of them."""
    x1, y1, x2, y2 = box
    rows, columns = _bilinear(y1, y2, probs.shape[0]), _bilinear(x1, x2, probs.shape[1])
    with torch.autocast("cpu", enabled=False):
        pasted = rows @ probs.cpu().float() @ columns.T
    return pasted >= threshold, (math.floor(x1), math.floor(y1))


def largest_outline(probs: Tensor, box: Sequence[float], threshold: float = 0.5) -> np.ndarray:
    """The (K, 2) contour at `threshold` that encloses the most; no points if there is none.

    It is interpolated between cells. Tracing a pasted mask's border pixels instead would lose half
    a pixel all round, which is a tenth of a small word.
    """
    padded = np.pad(probs.cpu().double().numpy(), 1)
    rings = contourpy.contour_generator(z=padded, line_type="Separate").lines(threshold)
    shapes = [shapely.Polygon(ring) for ring in rings if len(ring) > 3]
    if not shapes:
        return np.zeros((0, 2))
    low, high = np.array(box[:2]), np.array(box[2:])
    cell = (high - low) / probs.shape[::-1]
    shape = shapely.transform(max(shapes, key=shapely.area), lambda xy: low + (xy - 0.5) * cell)
    return shapely.get_coordinates(shape.simplify(_SIMPLIFY))[:-1]


def _bilinear(low: float, high: float, cells: int) -> Tensor:
    """(pixels, cells): the weight of each cell at each pixel's centre, along one axis."""
    centres = torch.arange(math.floor(low), math.ceil(high)) + 0.5
    positions = (centres - low) * (cells / max(high - low, 1e-6)) - 0.5
    return (1 - (positions[:, None] - torch.arange(cells)).abs()).clamp(min=0)
