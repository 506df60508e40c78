"""Detections on the map."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from gwd_ssc.geometry.polygons import regions
from gwd_ssc.io.georeference import Georeference

_DEGREE_PLACES = 8  # A millimetre.
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137, 0.00669437999014  # Of WGS 84.


def move_polygons(
    polygons: Sequence[np.ndarray], move: Callable[[np.ndarray], np.ndarray]
) -> list[np.ndarray]:
    """Each polygon after one call of `move` on all their points."""
    if not len(polygons):
        return []
    ends = np.cumsum([len(polygon) for polygon in polygons])
    return np.split(move(np.concatenate(polygons)), ends[:-1])


def geojson_geometries(
    polygons: Sequence[np.ndarray], place: Georeference | None
) -> list[dict[str, Any] | None]:
    """In degrees as RFC 7946 wants them, or with no `place` in pixels. None is off the globe."""
    if place is None:
        return [_geometry([polygon], places=2) for polygon in polygons]
    geometries: list[dict[str, Any] | None] = []
    for ring in move_polygons(polygons, place.to_lon_lat):
        if np.isnan(ring).any():
            geometries.append(None)
        elif np.ptp(ring[:, 0]) > 180:
            geometries.append(_geometry(cut_at_antimeridian(ring), _DEGREE_PLACES))
        else:
            geometries.append(_geometry([ring], _DEGREE_PLACES))
    return geometries


def cut_at_antimeridian(ring: np.ndarray) -> list[np.ndarray]:
    """The parts on each side of it, of a (K, 2) ring whose edges all take the short way."""
    closed = np.vstack([ring, ring[:1]])
    closed[:, 0] = np.unwrap(closed[:, 0], period=360)
    first, last = closed[[0, -1], 0]
    if abs(last - first) > 180:  # It goes round a pole.
        pole = np.copysign(90, closed[0, 1])
        closed = np.vstack([closed, [(last, pole), (first, pole)]])
    (region,) = regions([closed])
    parts = []
    for shift in -360, 0, 360:
        inside = shapely.intersection(region, shapely.box(shift - 180, -90, shift + 180, 90))
        pieces = [piece for piece in shapely.get_parts(inside) if piece.area > 0]
        parts += [np.array(piece.exterior.coords)[:-1] - (shift, 0) for piece in pieces]
    return parts


def _geometry(rings: list[np.ndarray], places: int) -> dict[str, Any]:
    polygons = [[_closed_anticlockwise(ring).round(places).tolist()] for ring in rings]
    if len(polygons) == 1:
        return {"type": "Polygon", "coordinates": polygons[0]}
    return {"type": "MultiPolygon", "coordinates": polygons}


def _closed_anticlockwise(ring: np.ndarray) -> np.ndarray:
    closed = np.vstack([ring, ring[:1]], dtype=np.float64)
    x, y = (closed - closed[0]).T
    doubled_area = x[:-1] @ y[1:] - x[1:] @ y[:-1]
    return closed if doubled_area > 0 else closed[::-1]


class Measures(NamedTuple):
    """(N,) arrays, with NaN for a box that has no place on the globe.

    `heading` is the long side's bearing: degrees clockwise from true north, from 0 up to 180.
    """

    longitude: np.ndarray
    latitude: np.ndarray
    length_m: np.ndarray
    width_m: np.ndarray
    heading: np.ndarray


def measure_boxes(boxes: np.ndarray, place: Georeference | None) -> Measures:
    """(N, 5) boxes on the WGS 84 ellipsoid, since a map's own metres may be far from true."""
    if place is None or not len(boxes):
        return Measures(*np.full((5, len(boxes)), np.nan))
    centres, angles = boxes[:, :2], boxes[:, 4]
    along = np.column_stack([np.cos(angles), np.sin(angles)]) * boxes[:, 2:3] / 2
    across = np.column_stack([-np.sin(angles), np.cos(angles)]) * boxes[:, 3:4] / 2
    pixels = [centres, centres + along, centres - along, centres + across, centres - across]
    degrees = place.to_lon_lat(np.concatenate(pixels)).reshape(5, -1, 2)
    _, bow, stern, right, left = _earth_centred(degrees)
    axes = np.stack([bow - stern, right - left])
    sides = np.linalg.norm(axes, axis=2)
    # Where pixels are not square, the longer side in the picture may be the shorter on the ground.
    x, y, z = np.where((sides[0] >= sides[1])[:, None], *axes).T
    longitude, latitude = np.radians(degrees[0]).T
    east = y * np.cos(longitude) - x * np.sin(longitude)
    outward = x * np.cos(longitude) + y * np.sin(longitude)
    north = z * np.cos(latitude) - outward * np.sin(latitude)
    heading = np.degrees(np.arctan2(east, north)).round(2) % 180
    return Measures(degrees[0, :, 0], degrees[0, :, 1], sides.max(0), sides.min(0), heading)


def _earth_centred(degrees: np.ndarray) -> np.ndarray:
    """(..., 2) longitudes and latitudes as (..., 3) metres, which have no seam and no pole."""
    longitude, latitude = np.radians(np.moveaxis(degrees, -1, 0))
    radius = _EQUATOR_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    x = radius * np.cos(latitude) * np.cos(longitude)
    y = radius * np.cos(latitude) * np.sin(longitude)
    z = radius * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    return np.stack([x, y, z], axis=-1)
