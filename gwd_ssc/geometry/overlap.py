"""Which polygons overlap, and by how much, without a dense matrix of all pairs."""

from typing import NamedTuple

import numpy as np
import shapely

from gwd_ssc.geometry.polygons import Polygons, bounds, quadrilaterals, regions, signed_areas

_QUERIES = 4096  # Polygons looked up at once, which bounds the candidate pairs held.
_PAIRS = 1024  # Pairs intersected at once, so that the temporaries stay in the CPU's cache.


class Pairs(NamedTuple):
    """Overlapping pairs: the index on each side, the IoU, and the share of the first covered."""

    first: np.ndarray
    second: np.ndarray
    iou: np.ndarray
    covered: np.ndarray


class Layer:
    """Polygons, each in a numbered group such as an image and class. Groups never overlap."""

    def __init__(self, polygons: Polygons, groups: np.ndarray) -> None:
        self.groups = groups
        self.quads: np.ndarray | None = None
        is_array = isinstance(polygons, np.ndarray) and polygons.shape[1:] == (4, 2)
        if is_array or all(len(polygon) == 4 for polygon in polygons):
            polygons = self.quads = quadrilaterals(polygons)
            self.areas = np.abs(signed_areas(self.quads))
        else:
            self.shapes = regions(polygons)
            self.areas = shapely.area(self.shapes)
        self.bounds = bounds(polygons)

    def pairs(self, other: "Layer | None" = None, min_iou: float = 0) -> Pairs:
        """The pairs in one group whose IoU is over `min_iou`, in order of `first`.

        With no `other`, the pairs within this layer, where `first > second`. Both layers must
        be quadrilaterals, or neither.
        """
        within = other is None
        other = other or self
        # Side by side, all the groups fit in one tree.
        stride = 2 * np.abs(np.vstack([self.bounds, other.bounds])).max(initial=0) + 1
        boxes = self._boxes(stride)
        tree = shapely.STRtree(boxes if within else other._boxes(stride))
        found = []
        for start in range(0, len(boxes) or 1, _QUERIES):
            i, j = tree.query(boxes[start : start + _QUERIES])
            i += start
            if within:
                i, j = i[i > j], j[i > j]
            areas = self.areas[i] + other.areas[j]
            at_most = self._intersection_bound(i, other, j)
            possible = at_most > min_iou * (areas - at_most) * (1 - 1e-9)
            i, j, areas = i[possible], j[possible], areas[possible]
            shared = self._intersection(i, other, j)
            iou = shared / np.maximum(areas - shared, np.finfo(float).tiny)
            over = iou > min_iou
            found.append((i[over], j[over], iou[over], (shared / self.areas[i])[over]))
        return Pairs(*map(np.concatenate, zip(*found, strict=True)))

    def overlaps(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs of this layer's polygons: the IoU, and the share of the first covered."""
        shared = self._intersection(first, self, second)
        union = self.areas[first] + self.areas[second] - shared
        tiny = np.finfo(float).tiny
        return shared / np.maximum(union, tiny), shared / np.maximum(self.areas[first], tiny)

    def _boxes(self, stride: float) -> np.ndarray:
        left, top, right, bottom = self.bounds.T
        return shapely.box(left + self.groups * stride, top, right + self.groups * stride, bottom)

    def _intersection_bound(self, i: np.ndarray, other: "Layer", j: np.ndarray) -> np.ndarray:
        a, b = self.bounds[i], other.bounds[j]
        width, height = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).T
        return np.minimum(width.clip(0) * height, np.minimum(self.areas[i], other.areas[j]))

    def _intersection(self, i: np.ndarray, other: "Layer", j: np.ndarray) -> np.ndarray:
        if self.quads is None or other.quads is None:
            return shapely.area(shapely.intersection(self.shapes[i], other.shapes[j]))
        chunks = (slice(start, start + _PAIRS) for start in range(0, len(i) or 1, _PAIRS))
        return np.concatenate([intersection(self.quads[i[c]], other.quads[j[c]]) for c in chunks])


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that each of the (N, K, 2) polygons `a` shares with its partner in `b`.

    A polygon is a signed sum of the trapezoids under its edges, so an intersection is a signed
    sum, over pairs of edges, of the area under the lower of the two. That holds for concave
    polygons too, and has no special cases. The lobes of a self-crossing one have opposite signs.
    """
    origin = a[:, :1]
    a_x, a_y, a_left, a_right, a_slope, a_sign = (part[:, None] for part in _edges(a - origin))
    b_x, b_y, b_left, b_right, b_slope, b_sign = _edges(b - origin)
    left, right = np.maximum(a_left, b_left), np.minimum(a_right, b_right)
    a_start, a_end = a_y + (left - a_x) * a_slope, a_y + (right - a_x) * a_slope
    b_start, b_end = b_y + (left - b_x) * b_slope, b_y + (right - b_x) * b_slope
    # min(p, q) = (p + q - |p - q|) / 2, and the terms in p + q cancel around a closed outline.
    start, end = a_start - b_start, a_end - b_end
    spread = np.abs(start) + np.abs(end)
    gap = spread + 2 * np.minimum(start * end, 0) / np.maximum(spread, np.finfo(float).tiny)
    total = (a_sign * b_sign * (right - left).clip(0) * gap).sum(axis=(0, 1)) / 4
    return np.abs(total)


def _edges(polygons: np.ndarray) -> tuple[np.ndarray, ...]:
    """(K, N) arrays of each edge's first x and y, extent in x, slope and direction."""
    x, y = np.ascontiguousarray(polygons.transpose(2, 1, 0))
    next_x, next_y = np.roll(x, -1, axis=0), np.roll(y, -1, axis=0)
    run = next_x - x
    slope = np.divide(next_y - y, run, out=np.zeros_like(run), where=np.abs(run) > 1e-12)
    return x, y, np.minimum(x, next_x), np.maximum(x, next_x), slope, np.sign(run)
