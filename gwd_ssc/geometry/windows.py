"""Where the tiles of an image go, and how much of an object each one holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from gwd_ssc.errors import UserError
from gwd_ssc.geometry.polygons import Polygons, bounds, regions

PADDING = (124, 116, 104)  # ImageNet's mean colour, which normalises to zero.
FAR = 1e9  # In pixels, beyond any image.
MIN_INSIDE = 0.7  # An object with this share of its area in a tile, or less, is ignored there.


class Window(NamedTuple):
    size: int
    left: int
    top: int

    @property
    def name(self) -> str:
        return f"{self.size}__{self.left}___{self.top}"

    def seams(self, image_size: tuple[int, int]) -> tuple[float, ...]:
        """As in `Record.seams`."""
        starts = self.left, self.top
        ends = (
            self.size if n + self.size < whole else FAR
            for n, whole in zip(starts, image_size, strict=True)
        )
        return (*(0 if start else -FAR for start in starts), *ends)


def window_starts(length: int, size: int, overlap: int) -> list[int]:
    """Where windows start along one side. The last moves back, to end with the image."""
    last = max(length - size, 0)
    return [*range(0, last, size - overlap), last]


def tile_windows(
    image_size: tuple[int, int], sizes: Sequence[int], overlap: int | Sequence[int] | None
) -> list[Window]:
    """Square tiles of each size that cover a (width, height), by rows.

    With no `overlap`, neighbouring tiles share a quarter of their side.
    """
    windows = (
        Window(size, left, top)
        for size, shared in _grids(sizes, overlap)
        for top in window_starts(image_size[1], size, shared)
        for left in window_starts(image_size[0], size, shared)
    )
    return list(dict.fromkeys(windows))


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


def _grids(sizes: Sequence[int], overlap: int | Sequence[int] | None) -> list[tuple[int, int]]:
    """(size, overlap) pairs."""
    lengths = np.ravel(sizes)
    if lengths.dtype.kind != "i":
        raise UserError(f"tile sizes {sizes} and overlap {overlap} should be whole pixels")
    overlaps = lengths // 4 if overlap is None else np.ravel(overlap)
    if len(overlaps) not in (1, len(lengths)):
        raise UserError(f"give one overlap, or one for each tile size: {sizes}, {overlap}")
    if not (overlaps.dtype.kind == "i" and ((overlaps >= 0) & (overlaps < lengths)).all()):
        raise UserError(
            f"tile sizes {sizes} and overlap {overlap} should be whole pixels, "
            "with each overlap from 0 to under its size"
        )
    return list(zip(lengths.tolist(), np.resize(overlaps, len(lengths)).tolist(), strict=True))
