"""Polygons as (K, 2) arrays of x, y with y down, handled many at a time."""

from collections.abc import Sequence

import numpy as np
import shapely

Polygons = Sequence[np.ndarray] | np.ndarray


def bounds(polygons: Polygons) -> np.ndarray:
    """(N, 4): left, top, right, bottom."""
    if not len(polygons):
        return np.zeros((0, 4))
    points, sizes = _flatten(polygons)
    starts = np.cumsum(sizes) - sizes
    return np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])


def warp_matrix(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """`linear @ point + shift` for `cv2.warpAffine`, which puts whole numbers at pixel centres."""
    return np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])


def signed_areas(polygons: np.ndarray) -> np.ndarray:
    """The shoelace areas of (N, K, 2) polygons: positive if clockwise on screen."""
    x, y = (polygons - polygons[:, :1]).transpose(2, 0, 1)
    return (x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(axis=1) / 2


def outlines(polygons: Polygons) -> np.ndarray:
    """Shapely polygons exactly as given, valid or not. One or two points make one of no area."""
    if not len(polygons):
        return np.empty(0, dtype=object)
    points, sizes = _flatten(polygons)
    repeats = np.ones(len(points), dtype=np.intp)
    repeats[np.cumsum(sizes) - 1] += np.maximum(4 - sizes, 0)  # A ring needs four points.
    owners = np.repeat(np.arange(len(sizes)), np.maximum(sizes, 4))
    return shapely.polygons(shapely.linearrings(points.repeat(repeats, axis=0), indices=owners))


def regions(polygons: Polygons) -> np.ndarray:
    """Valid shapely geometries. A self-crossing polygon keeps all its lobes."""
    shapes = outlines(polygons)
    broken = ~shapely.is_valid(shapes)
    # The buffer drops the lines and points that `make_valid` leaves of collapsed parts.
    shapes[broken] = shapely.buffer(shapely.make_valid(shapes[broken]), 0)
    return shapes


def defects(polygons: Polygons) -> dict[str, np.ndarray]:
    """For each way in which a polygon can be degenerate, the indices of those that are."""
    suspects: np.ndarray = np.arange(len(polygons))
    if isinstance(polygons, np.ndarray) and polygons.shape[1] == 4:
        # A quadrilateral that turns one way at every corner is sound, and nearly all do.
        dx, dy = (np.roll(polygons, -1, axis=1) - polygons).transpose(2, 0, 1)
        turns = np.sign(dx * np.roll(dy, -1, axis=1) - dy * np.roll(dx, -1, axis=1))
        suspects = suspects[np.abs(turns.sum(axis=1)) < 4]
    shapes = outlines([polygons[index] for index in suspects])
    invalid = ~shapely.is_valid(shapes)
    broken = suspects[invalid]
    flat = shapely.area(shapely.convex_hull(shapes[invalid])) == 0
    short = np.array([len(polygons[index]) < 3 for index in broken], dtype=bool)
    return {
        "under three points": broken[short],
        "zero area": broken[flat & ~short],
        "self-crossing": broken[~flat],
    }


def quadrilaterals(polygons: Polygons) -> np.ndarray:
    """(N, 4, 2): quadrilaterals as they are, other polygons as their minimum-area rectangles."""
    if isinstance(polygons, np.ndarray) and polygons.shape[1:] == (4, 2):
        return polygons.astype(np.float64)
    others = [index for index, polygon in enumerate(polygons) if len(polygon) != 4]
    quads = list(polygons)
    for index, rectangle in zip(others, rectangles([quads[i] for i in others]), strict=True):
        quads[index] = rectangle
    return np.array(quads, dtype=np.float64).reshape(-1, 4, 2)


def rectangles(polygons: Polygons) -> np.ndarray:
    """(N, 4, 2): the minimum-area rectangle around each polygon."""
    envelopes = shapely.oriented_envelope(shapely.convex_hull(outlines(polygons)))
    counts = shapely.get_num_coordinates(envelopes)[:, None]  # Five; two or one with no area.
    corners = np.cumsum(counts)[:, None] - counts + np.minimum(np.arange(4), counts - 1)
    return shapely.get_coordinates(envelopes)[corners]


def rotated_boxes(polygons: Polygons) -> np.ndarray:
    """(N, 5): those rectangles as cx, cy, w ≥ h, and the angle within ±π/2."""
    corners = rectangles(polygons)
    sides = corners[:, [1, 3]] - corners[:, :1]
    lengths = np.linalg.norm(sides, axis=2)
    dx, dy = sides[np.arange(len(sides)), lengths.argmax(axis=1)].T
    angles = (np.arctan2(dy, dx) + np.pi / 2) % np.pi - np.pi / 2
    return np.column_stack([corners.mean(axis=1), lengths.max(axis=1), lengths.min(axis=1), angles])


def _flatten(polygons: Polygons) -> tuple[np.ndarray, np.ndarray]:
    """All the points, and how many each polygon has."""
    if isinstance(polygons, np.ndarray):
        count, size, _ = polygons.shape
        return np.asarray(polygons, dtype=np.float64).reshape(-1, 2), np.full(count, size)
    return np.concatenate(polygons, dtype=np.float64), np.array(list(map(len, polygons)))
