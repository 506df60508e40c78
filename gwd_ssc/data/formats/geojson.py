"""GeoJSON beside each raster, in the system of its `crs` member or in longitude and latitude."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import fields, shapes, sniffing
from gwd_ssc.data.per_image import PerImageReader
from gwd_ssc.data.records import Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File
from gwd_ssc.io.rasters import Raster

_CLASS_KEYS = ("class", "class_name", "classname", "label", "category", "type", "name")
_UNNAMED = "object"
# Only a code is taken, because PROJ would follow other text to files or to the network.
_SYSTEM = re.compile(r"(?:.*[:/])?(EPSG|ESRI)[:/](?:[\d.]*[:/])?(\d+)", re.IGNORECASE)


class GeoJSON(PerImageReader):
    layout = "<split>/, with each raster and its .geojson anywhere below"
    suffixes = (".geojson",)
    exif = False

    def is_own(self, path: Path) -> bool:
        return sniffing.contains(path, '"Feature(Collection)?"')

    def parse(self, file: File, faults: Faults) -> tuple[Record, str]:
        content = file.json()
        is_single = fields.member(content, "type", str) == "Feature"
        features = [content] if is_single else fields.member(content, "features", list)
        found = fields.parse_list(file.path, "features", features, _parse, faults)
        return Record.of(file.stem, file.path, found), _system(content)

    def fit(self, record: Record, image: Path, content: str) -> None:
        if not record.polygons:
            return
        import rasterio.warp

        place = Raster(image).georeference
        if place is None:
            raise ValueError(f"{image} has no position on the map")
        points = np.concatenate(record.polygons)
        x, y = rasterio.warp.transform(content, place.crs, *points.T)
        pixels = np.column_stack(~place.transform * (np.array(x), np.array(y)))
        ends = np.cumsum([len(polygon) for polygon in record.polygons])
        record.polygons = np.split(pixels, ends[:-1])


READER = GeoJSON()


def _system(content: dict[str, Any]) -> str:
    if not content.get("crs"):
        return "EPSG:4326"
    name = fields.member(fields.member(content["crs"], "properties", dict), "name", str).strip()
    if name.upper().endswith("CRS84"):
        return "EPSG:4326"
    code = _SYSTEM.fullmatch(name[:200])
    if not code:
        raise ValueError(f"'crs' should name a code such as EPSG:32633, not {name[:200]!r}")
    return f"{code[1].upper()}:{code[2]}"


def _parse(feature: Any) -> Instance:
    geometry = fields.member(feature, "geometry", dict)
    stated = fields.member(feature, "properties", dict) if feature.get("properties") else {}
    properties = {key.lower(): value for key, value in stated.items()}
    return Instance(_outline(geometry), _class_of(properties), fields.is_ignored(properties))


def _outline(geometry: dict[str, Any]) -> list[float]:
    kind = fields.member(geometry, "type", str)
    if kind not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"a {kind} is not an outline; draw a polygon")
    coordinates = fields.member(geometry, "coordinates", list)
    polygons = [coordinates] if kind == "Polygon" else coordinates
    if not polygons:
        raise ValueError("the geometry is empty")
    return shapes.joined([_outer_ring(polygon) for polygon in polygons])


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
