"""Boxes, ellipses, parts and masks as outlines: flat lists of `x1, y1, x2, y2, ...`."""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import shapely

from gwd_ssc.data.fields import numbers
from gwd_ssc.data.records import Instance

MAX_MASK_PIXELS = 2**28

_ELLIPSE_POINTS = 16
_MASK_TOLERANCE = (
    0.4  # In pixels. It smooths steps; from a half up, it would shave a straight edge.
)

Placed = tuple[int | str, Instance]


def ellipse(x: float, y: float, x_radius: float, y_radius: float, angle: float = 0) -> list[float]:
    """About the centre (x, y), turned `angle` radians clockwise on screen."""
    turns = np.linspace(0, math.tau, _ELLIPSE_POINTS, endpoint=False)
    upright = x_radius * np.cos(turns) + 1j * y_radius * np.sin(turns)
    turned = upright * np.exp(1j * angle)
    return np.column_stack([x + turned.real, y + turned.imag]).ravel().tolist()


def without_closing_point(outline: list[float]) -> list[float]:
    is_closed = len(outline) > 2 and outline[:2] == outline[-2:]
    return outline[:-2] if is_closed else outline


def joined(parts: Sequence[list[float]]) -> list[float]:
    """The outline of one object: its only part, or the convex hull of several."""
    if len(parts) == 1:
        return parts[0]
    points = np.concatenate(parts).reshape(-1, 2)
    hull = shapely.multipoints(points).convex_hull
    return without_closing_point(shapely.get_coordinates(hull).ravel().tolist())


def join_groups(shapes: Iterable[tuple[int | str, tuple[Instance, Hashable]]]) -> list[Placed]:
    """Of (place, (instance, group)), make one object of those with one class and one group."""
    objects: dict[Hashable, list[Placed]] = {}
    for number, (place, (instance, group)) in enumerate(shapes):
        key = number if group is None else (instance.label, group)
        objects.setdefault(key, []).append((place, instance))
    whole = []
    for parts in objects.values():
        place, first = parts[0]
        outline = joined([part.coordinates for _, part in parts])
        ignore = any(part.ignore for _, part in parts)
        whole.append((place, Instance(outline, first.label, ignore)))
    return whole


def mask_size(height: object, width: object) -> tuple[int, int]:
    """The stated size of a mask, checked before any memory is taken for it."""
    rows, columns = map(int, numbers([height, width]))
    if min(rows, columns) < 1 or rows * columns > MAX_MASK_PIXELS:
        raise ValueError(f"a mask of {columns} x {rows} should have 1 to {MAX_MASK_PIXELS} pixels")
    return rows, columns


def run_lengths(values: Sequence[object], pixels: int) -> list[int]:
    """The runs of a mask, checked to cover its `pixels` exactly."""
    runs = list(map(int, numbers(values)))
    if sum(runs) != pixels or min(runs) < 0:
        raise ValueError(f"the mask's runs should be positive and add up to its {pixels} pixels")
    return runs


def mask_outline(mask: np.ndarray, left: float = 0, top: float = 0) -> list[float]:
    """The outline of the set pixels of a (H, W) mask whose corner lies at (left, top)."""
    import contourpy

    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        raise ValueError("the mask is empty")
    cropped = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    padded = np.pad(cropped != 0, 1)
    rings = contourpy.contour_generator(z=padded, line_type="Separate").lines(0.5)
    # A pixel's centre is half a pixel from its corner, and the padding moved it by one.
    offset = np.array([left + columns[0] - 0.5, top + rows[0] - 0.5])
    regions = [shapely.Polygon(np.asarray(ring) + offset) for ring in rings]
    largest = max(regions, key=lambda region: region.area)
    shapely.prepare(largest)
    if not shapely.covers(largest, regions).all():  # Other parts, rather than holes.
        largest = shapely.GeometryCollection(regions).convex_hull
    outline = shapely.get_coordinates(largest.simplify(_MASK_TOLERANCE))
    return without_closing_point(outline.ravel().tolist())
