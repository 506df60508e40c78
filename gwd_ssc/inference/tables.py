"""All the detections of a run as one table: a CSV file, or a GeoPackage layer."""

import csv
import math
import re
import shutil
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from gwd_ssc.geometry.polygons import outlines
from gwd_ssc.inference.mapping import geojson_geometries, measure_boxes, move_polygons
from gwd_ssc.inference.result import Result
from gwd_ssc.io.georeference import WGS_84

_DECIMALS = {
    **{"score": 6, "x": 2, "y": 2, "length_px": 2, "width_px": 2, "angle": 2},
    **{"longitude": 8, "latitude": 8, "length_m": 3, "width_m": 3, "heading": 2},
}
COLUMNS = ("image", "page", "class", *_DECIMALS)

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TAKEN_AS_TEXT = re.compile(
    rf"['\t\r\n]|\s*([=+\-@＝＋－＠]|(true|false)$|[$(]?\.?\d[\d\s.,:/%e+\-)]*([ap]m)?$"
    rf"|{_MONTH}[-/ ]?\d+$|\d+[-/ ]?{_MONTH}$)",
    re.IGNORECASE,
)


def spreadsheet_text(text: str) -> str:
    return f"'{text}" if _NOT_TAKEN_AS_TEXT.match(text) else text


def write_csv(path: Path, results: Sequence[Result]) -> dict[str, int]:
    # Without the byte order mark, Excel reads UTF-8 as a local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        csv.writer(stream).writerow(COLUMNS)
        # Quoted, so that a name stays whole where the separator is taken to be a semicolon.
        table = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        for result in results:
            image = spreadsheet_text(_image_name(result))
            for name, row in zip(result.names, _numbers(result).tolist(), strict=True):
                numbers = [None if math.isnan(number) else number for number in row]
                table.writerow([image, result.page or 1, spreadsheet_text(name), *numbers])
    return {}


def write_geopackage(path: Path, results: Sequence[Result]) -> dict[str, int]:
    """In the images' own system if they share one, and else in WGS 84. Returns notes to show."""
    from pyogrio.raw import write

    systems = [result.georeference.crs for result in results if result.georeference]
    is_shared = all(system == systems[0] for system in systems)
    crs = (systems[0].to_wkt() if is_shared else WGS_84) if systems else None
    shapes = np.array([s for result in results for s in _shapes(result, is_shared)], dtype=object)
    is_cut = (shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any()
    counts = [len(result) for result in results]
    numbers = np.concatenate([np.zeros((0, len(_DECIMALS))), *map(_numbers, results)])
    columns = [
        np.array([_image_name(result) for result in results], dtype=object).repeat(counts),
        np.array([result.page or 1 for result in results], dtype=np.int32).repeat(counts),
        np.array([name for result in results for name in result.names], dtype=object),
        *np.ascontiguousarray(numbers.T),
    ]
    # GDAL reads a path as a language of its own, so it is given a plain one.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        scratch = Path(folder, "detections.gpkg")
        write(
            str(scratch),
            shapely.to_wkb(shapes),
            columns,
            COLUMNS,
            layer="detections",
            driver="GPKG",
            geometry_type="MultiPolygon" if is_cut else "Polygon",
            promote_to_multi=bool(is_cut),
            crs=crs,
            dataset_options={"VERSION": "1.2"},  # Older QGIS warns about later ones.
        )
        shutil.copyfile(scratch, path)
    notes = {}
    if unplaced := int(shapely.is_missing(shapes).sum()):
        notes["detections have no geometry, as they have no place on the map"] = unplaced
    if not is_shared:
        notes["images are in several systems, so the layer is in WGS 84"] = len(systems)
    return notes


TABLES = {"csv": write_csv, "gpkg": write_geopackage}


def _image_name(result: Result) -> str:
    """A file's name need not be valid text."""
    return str(result.path or "").encode(errors="backslashreplace").decode()


def _numbers(result: Result) -> np.ndarray:
    """(N, columns), rounded."""
    x, y, length, width, radians = result.boxes.T
    on_earth = measure_boxes(result.boxes, result.georeference)
    scores = np.asarray(result.scores, dtype=np.float64)
    columns = [scores, x, y, length, width, np.degrees(radians), *on_earth]
    return np.column_stack(list(map(np.round, columns, _DECIMALS.values())))


def _shapes(result: Result, in_own_system: bool) -> list[Any]:
    place = result.georeference
    if place is None:
        return [None] * len(result)
    if not in_own_system:
        geometries = geojson_geometries(result.polygons, place)
        return [geometry and shapely.geometry.shape(geometry) for geometry in geometries]
    rings = move_polygons(result.polygons, place.to_map)
    is_known = np.array([np.isfinite(ring).all() for ring in rings], dtype=bool)
    shapes = np.full(len(rings), None)
    shapes[is_known] = outlines([ring for ring in rings if np.isfinite(ring).all()])
    return shapes.tolist()
