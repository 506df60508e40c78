"""A result as the contents of a file."""

import io
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gwd_ssc.data.writers import WRITTEN_FORMATS

if TYPE_CHECKING:  # The command line lists the formats, and must start fast.
    from gwd_ssc.inference.result import Result


def to_json(result: "Result") -> str:
    columns = result.names, result.scores.tolist(), result.polygons, result.boxes
    detections = [
        {
            "class": name,
            "score": round(score, 6),
            "polygon": polygon.round(2).tolist(),
            "box": [*box[:4].round(2).tolist(), round(box[4], 5)],
        }
        for name, score, polygon, box in zip(*columns, strict=True)
    ]
    width, height = result.size
    head = {"image": result.path and str(result.path), "width": width, "height": height}
    if result.page:
        head["page"] = result.page
    return _document(head, "detections", detections)


def to_geojson(result: "Result") -> str:
    from gwd_ssc.inference.mapping import geojson_geometries

    geometries = geojson_geometries(result.polygons, result.georeference)
    columns = zip(result.names, result.scores.tolist(), geometries, strict=True)
    features = [
        {
            "type": "Feature",
            "properties": {"class": name, "score": round(score, 6)},
            "geometry": geometry,
        }
        for name, score, geometry in columns
        if geometry
    ]
    head: dict[str, Any] = {"type": "FeatureCollection"}
    head["units"] = "degrees" if result.georeference else "pixels"
    if len(features) < len(result):
        head["off_the_globe"] = len(result) - len(features)
    return _document(head, "features", features)


def to_dota(result: "Result") -> str:
    """As a label file, but with the score in the place of the difficulty."""
    from gwd_ssc.data.writers.dota import as_one_field
    from gwd_ssc.geometry.polygons import quadrilaterals

    rows = quadrilaterals(result.polygons).reshape(-1, 8).tolist()
    names = map(as_one_field, result.names)
    line = "%.2f " * 8 + "%s %.6f\n"
    columns = zip(rows, names, result.scores, strict=True)
    return "".join(line % (*row, name, score) for row, name, score in columns)


def to_icdar(result: "Result") -> str:
    from gwd_ssc.scoring.submissions.outlines import Quadrilateral

    columns = zip(Quadrilateral().fit(result.polygons), result.scores, strict=True)
    return "".join(("%d," * 8 + "%.6f\n") % (*quad.ravel(), score) for quad, score in columns)


def _document(head: dict[str, Any], key: str, items: list[dict[str, Any]]) -> str:
    """One JSON object, with an item a line."""
    lines = ",".join(f"\n{json.dumps(item)}" for item in items)
    return f'{json.dumps(head)[:-1]}, "{key}": [{lines}\n]}}\n'


TEXTS: dict[str, Callable[["Result"], str]] = {
    "json": to_json,
    "geojson": to_geojson,
    "dota": to_dota,
    "icdar": to_icdar,
}
PICTURES = {"jpg": "JPEG", "png": "PNG"}
FORMATS = (*TEXTS, *PICTURES)

# What `predict` writes: a file for each image with one of these endings, a table, or a dataset.
ENDINGS = {**{name: name for name in FORMATS}, "dota-scores": "dota"}
TABLE_FORMATS = ("csv", "gpkg")
COMMAND_FORMATS = tuple(dict.fromkeys([*ENDINGS, *TABLE_FORMATS, *WRITTEN_FORMATS]))


def encode(result: "Result", format: str) -> bytes:
    """The file of one of `FORMATS`."""
    if format in TEXTS:
        return TEXTS[format](result).encode()
    stream = io.BytesIO()
    result.draw().save(stream, PICTURES[format], quality=92, compress_level=1)
    return stream.getvalue()
