"""From positions on the map to the pixels of an image."""

from pathlib import Path

import numpy as np

from gwd_ssc.io.georeference import Georeference, read_georeference, reproject, wrap_degrees
from gwd_ssc.io.headers import read_header
from gwd_ssc.io.images import image_size, read_orientation, upright_to_stored

_MOST_STEPS = 20
_CLOSE_ENOUGH = 0.01  # In pixels.


def to_pixels(points: np.ndarray, system: str, image: Path) -> np.ndarray:
    """(N, 2) points in a coordinate system such as 'EPSG:4326', as pixels of the upright image."""
    header = read_header(image)
    place = read_georeference(header) if header.is_mapped() else None
    if place is None:
        raise ValueError(f"{image} has no position on the map")
    size = image_size(image, exif=True)
    place = place._replace(to_stored=upright_to_stored(read_orientation(header), size))
    targets = reproject(points, system, place.crs)
    pixels = _invert(place, targets, np.divide(size, 2)) if np.isfinite(targets).all() else None
    if pixels is None:
        raise ValueError(f"as {system}, some coordinates have no place in {image}: check 'crs'")
    return pixels


def _invert(place: Georeference, targets: np.ndarray, start: np.ndarray) -> np.ndarray | None:
    """By Newton's method, so that a spline and RPCs give back exactly what prediction maps."""

    def difference(ends: np.ndarray, starts: np.ndarray) -> np.ndarray:
        offsets = ends - starts
        if place.crs.is_geographic:
            offsets[:, 0] = wrap_degrees(offsets[:, 0])
        return offsets

    pixels = np.tile(start, (len(targets), 1))
    for _ in range(_MOST_STEPS):
        probes = np.concatenate([pixels, pixels + np.array([1, 0]), pixels + np.array([0, 1])])
        here, right, below = np.split(place.to_map(probes), 3)
        jacobians = np.stack([difference(right, here), difference(below, here)], axis=2)
        if not (np.isfinite(jacobians).all() and np.linalg.det(jacobians).all()):
            return None
        steps = np.linalg.solve(jacobians, difference(targets, here)[..., None])[..., 0]
        pixels += steps
        if np.abs(steps).max() < _CLOSE_ENOUGH:
            return pixels
    return None
