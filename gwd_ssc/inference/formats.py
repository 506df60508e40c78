"""A result as the text of a file."""

import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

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
    return _document(head, "detections", detections)


def to_geojson(result: "Result") -> str:
    import numpy as np
    import shapely

    from gwd_ssc.geometry.polygons import outlines

    shapes, place = outlines(result.polygons), result.georeference
    shapes = shapely.transform(shapes, place.to_lon_lat) if place else shapes
    features = []
    for name, score, ring in zip(
        result.names, result.scores.tolist(), shapely.get_exterior_ring(shapes), strict=True
    ):
        # RFC 7946 wants rings counterclockwise. Eight places of a degree are a millimetre.
        points = np.round(ring.coords, 8 if place else 2)[:: 1 if ring.is_ccw else -1]
        features.append(
            {
                "type": "Feature",
                "properties": {"class": name, "score": round(score, 6)},
                "geometry": {"type": "Polygon", "coordinates": [points.tolist()]},
            }
        )
    head = {"type": "FeatureCollection", "units": "degrees" if place else "pixels"}
    return _document(head, "features", features)


def to_dota(result: "Result") -> str:
    """As a label file, but with the score in the place of the difficulty."""
    from gwd_ssc.geometry.polygons import quadrilaterals

    rows = quadrilaterals(result.polygons).reshape(-1, 8).tolist()
    names = (re.sub(r"[\s,;]+", "-", name) for name in result.names)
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
