"""Where the tiles of an image go, and how much of an object each one holds."""

import numpy as np
import shapely

from gwd_ssc.data.geometry import Polygons, bounds, regions

MIN_INSIDE = 0.7  # An object with this share of its area in a tile, or less, is ignored there.


def window_starts(length: int, size: int, overlap: int) -> list[int]:
    """Where windows start along one side. The last moves back, to end with the image."""
    last = max(length - size, 0)
    return [*range(0, last, size - overlap), last]


def shares_inside(
    windows: np.ndarray, polygons: Polygons
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(window, polygon, share of its area inside) for each pair that overlaps, by window.

    `windows` is (N, 4): left, top, right, bottom.
    """
    boxes, frames = bounds(polygons), shapely.box(*windows.T)
    pairs = shapely.STRtree(shapely.box(*boxes.T)).query(frames)
    window, polygon = pairs[:, np.lexsort(pairs[::-1])]
    # Bounds settle most objects exactly, where a ratio of areas could round to just under 1.
    margins = (boxes[polygon] - windows[window]) * (1, 1, -1, -1)
    cut = (margins < 0).any(axis=1)
    shapes = regions([polygons[index] for index in polygon[cut]])
    inside = shapely.area(shapely.intersection(shapes, frames[window[cut]]))
    share = np.ones(len(cut))
    share[cut] = inside / np.maximum(shapely.area(shapes), np.finfo(float).tiny)
    return window[share > 0], polygon[share > 0], share[share > 0]
