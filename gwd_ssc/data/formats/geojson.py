"""GeoJSON beside each raster, in the system of its `crs` member or in longitude and latitude."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import fields, finding, shapes, sniffing
from gwd_ssc.data.per_image import PerImageReader
from gwd_ssc.data.records import Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, suffix_of
from gwd_ssc.io.georeference import WGS_84, read_georeference
from gwd_ssc.io.headers import read_header
from gwd_ssc.io.images import IMAGE_SUFFIXES, image_size, read_orientation, upright_to_stored

_CLASS_KEYS = ("class", "class_name", "classname", "label", "category", "type", "name")
_UNNAMED = "object"
# Only a code is taken, because PROJ would follow other text to files or to the network.
_SYSTEM = re.compile(r"(?:.*[:/])?(EPSG|ESRI)[:/](?:[\d.]*[:/])?(\d+)", re.IGNORECASE)


class GeoJSON(PerImageReader):
    layout = "<split>/, with each raster and its .geojson anywhere below"
    suffixes = (".geojson",)

    def is_own(self, path: Path) -> bool:
        return sniffing.contains(path, '"Feature(Collection)?"')

    def parse(self, file: File, faults: Faults) -> tuple[Record, str]:
        content = file.json()
        is_single = fields.member(content, "type", str) == "Feature"
        features = [content] if is_single else fields.member(content, "features", list)
        system = _system(content)
        parse = partial(_parse, in_degrees=system == WGS_84)
        found = fields.parse_list(file.path, "features", features, parse, faults)
        return Record.of(file.stem, file.path, found), system

    def find_image(self, labels: Path, content: str) -> Path | None:
        """A layer may have a name of its own where it is alone in a folder with one raster."""
        files = next(finding.files_by_folder(labels.parent, IMAGE_SUFFIXES + self.suffixes, 0))
        others = [file for file in files if file != labels]
        is_pair = len(others) == 1 and suffix_of(others[0]) in IMAGE_SUFFIXES
        return others[0] if is_pair else None

    def fit(self, record: Record, image: Path, content: str) -> None:
        if record.polygons:
            pixels = _to_pixels(np.concatenate(record.polygons), content, image)
            ends = np.cumsum([len(polygon) for polygon in record.polygons])
            record.polygons = np.split(pixels, ends[:-1])


READER = GeoJSON()


def _to_pixels(points: np.ndarray, system: str, image: Path) -> np.ndarray:
    header = read_header(image)
    place = read_georeference(header) if header.driver and header.is_mapped() else None
    if place is None:
        raise ValueError(f"{image} has no position on the map")
    size = image_size(image, exif=True)
    place = place._replace(to_stored=upright_to_stored(read_orientation(header), size))
    pixels = place.to_pixels(points, system, size)
    if not np.isfinite(pixels).all():
        raise ValueError(f"as {system}, some coordinates have no place in {image}: check 'crs'")
    return pixels


def _system(content: dict[str, Any]) -> str:
    if not content.get("crs"):
        return WGS_84
    name = fields.member(fields.member(content["crs"], "properties", dict), "name", str).strip()
    if name.upper().endswith("CRS84"):
        return WGS_84
    code = _SYSTEM.fullmatch(name[:200])
    if not code:
        raise ValueError(f"'crs' should name a code such as EPSG:32633, not {name[:200]!r}")
    return f"{code[1].upper()}:{code[2]}"


def _parse(feature: Any, in_degrees: bool) -> Instance:
    geometry = fields.member(feature, "geometry", dict)
    stated = fields.member(feature, "properties", dict) if feature.get("properties") else {}
    properties = {key.lower(): value for key, value in stated.items()}
    outline = _outline(geometry, in_degrees)
    return Instance(outline, _class_of(properties), fields.is_ignored(properties))


def _outline(geometry: dict[str, Any], in_degrees: bool) -> list[float]:
    kind = fields.member(geometry, "type", str)
    if kind not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"a {kind} is not an outline; draw a polygon")
    coordinates = fields.member(geometry, "coordinates", list)
    polygons = [coordinates] if kind == "Polygon" else coordinates
    if not polygons:
        raise ValueError("the geometry is empty")
    rings = [_outer_ring(polygon) for polygon in polygons]
    if in_degrees:  # RFC 7946 cuts an object in two at the antimeridian.
        first = rings[0][0]
        for ring in rings:
            ring[::2] = [x - 360 * round((x - first) / 360) for x in ring[::2]]
    return shapes.joined(rings)


def _outer_ring(polygon: Any) -> list[float]:
    ring = polygon[0] if isinstance(polygon, list) and polygon else None
    if not isinstance(ring, list) or not all(isinstance(p, list) and len(p) > 1 for p in ring):
        raise ValueError("expected a polygon: a list of rings, each a list of positions")
    without_heights = [position[:2] for position in ring]
    return shapes.without_closing_point(fields.coordinates(without_heights))


def _class_of(properties: dict[str, Any]) -> str:
    for key in _CLASS_KEYS:
        if key in properties:
            value = properties[key]
            return fields.class_name("" if value is None else str(value))
    # A layer of one kind of object needs no class, but a class under another name must not be lost.
    others = [key for key in properties if key not in ("id", "fid", "difficult", "ignore")]
    if others:
        raise ValueError(f"has no property 'class', only {', '.join(others)}; rename or add one")
    return _UNNAMED
