"""From a mask head's d × d probabilities, which span a box, to pixels and to a polygon."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import contourpy
import numpy as np
import shapely

# In pixels. Marching squares gives a vertex a cell, most of them on straight stretches.
_SIMPLIFY = 0.1


class Patch(NamedTuple):
    """A binary mask over part of an image, and the x and y of its first pixel."""

    pixels: np.ndarray
    x: int
    y: int

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        height, width = self.pixels.shape
        return self.x, self.y, self.x + width, self.y + height

    def within(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """Its pixels in a window of the image that lies inside its bounds."""
        return self.pixels[top - self.y : bottom - self.y, left - self.x : right - self.x]


def paste_mask(probs: np.ndarray, box: Sequence[float], threshold: float = 0.5) -> Patch:
    """The binary mask over just the pixels of its box."""
    x1, y1, x2, y2 = box
    row_weights = _bilinear_weights(y1, y2, probs.shape[0])
    column_weights = _bilinear_weights(x1, x2, probs.shape[1])
    pasted = row_weights @ probs @ column_weights.T
    return Patch(pasted >= threshold, math.floor(x1), math.floor(y1))


def largest_outline(probs: np.ndarray, box: Sequence[float], threshold: float = 0.5) -> np.ndarray:
    """The (K, 2) contour at `threshold` that encloses the most; no points if there is none.

    It is interpolated between cells. Tracing a pasted mask's border pixels instead would lose half
    a pixel all round, which is a tenth of a small word.
    """
    padded = np.pad(probs.astype(np.float64), 1)
    rings = contourpy.contour_generator(z=padded, line_type="Separate").lines(threshold)
    shapes = [shapely.Polygon(ring) for ring in rings if len(ring) > 3]
    if not shapes:
        return np.zeros((0, 2))
    low, high = np.array(box[:2]), np.array(box[2:])
    cell = (high - low) / probs.shape[::-1]
    largest = max(shapes, key=shapely.area)
    in_pixels = shapely.transform(largest, lambda points: low + (points - 0.5) * cell)
    return shapely.get_coordinates(in_pixels.simplify(_SIMPLIFY))[:-1]


def _bilinear_weights(low: float, high: float, cells: int) -> np.ndarray:
    """(pixels, cells): the weight of each cell at each pixel's centre, along one axis."""
    centres = np.arange(math.floor(low), math.ceil(high), dtype=np.float32) + 0.5
    positions = (centres - low) * (cells / max(high - low, 1e-6)) - 0.5
    distances = np.abs(positions[:, None] - np.arange(cells, dtype=np.float32))
    return np.maximum(1 - distances, 0)
