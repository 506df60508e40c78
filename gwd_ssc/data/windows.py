"""Where the tiles of an image go, and how much of an object each one holds."""

import numpy as np
import shapely

from gwd_ssc.data.geometry import Polygons, bounds, regions

MIN_INSIDE = 0.7  # An object with this share of its area in a tile, or less, is ignored there.


def window_starts(length: int, size: int, overlap: int) -> list[int]:
    """Where windows start along one side. The last moves back, to end with the image."""
    last = max(length - size, 0)
    return [*range(0, last, size - overlap), last]


def share_inside(
    polygons: Polygons, window: tuple[float, float, float, float], boxes: np.ndarray | None = None
) -> np.ndarray:
    """The share of each polygon's area in `window`. `boxes` are their bounds, if at hand."""
    boxes = bounds(polygons) if boxes is None else boxes
    low, high = window[:2], window[2:]
    # Bounds settle most objects exactly, where a ratio of areas could round to just under 1.
    whole = ((boxes[:, :2] >= low) & (boxes[:, 2:] <= high)).all(axis=1)
    cut = np.flatnonzero(((boxes[:, :2] < high) & (boxes[:, 2:] > low)).all(axis=1) & ~whole)
    share = whole.astype(np.float64)
    if len(cut):
        shapes = regions([polygons[index] for index in cut])
        inside = shapely.area(shapely.intersection(shapes, shapely.box(*window)))
        share[cut] = inside / np.maximum(shapely.area(shapes), np.finfo(float).tiny)
    return share
