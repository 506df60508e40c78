"""LabelMe: a JSON file of `shapes` for each labelled image."""

import math
from pathlib import Path
from typing import Any

from gwd_ssc.data import fields, finding
from gwd_ssc.data.orientation import labelled_upright
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

LAYOUT = "<split>/, with each image and its .json anywhere below"

_OUTLINES = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral")
_CIRCLE_POINTS = 16


def load(root: Path, split: str, faults: Faults) -> Split:
    folder = finding.require(root, *finding.fill(["{}"], split))
    images = finding.images_by_stem([folder], faults)

    def read(file: File, faults: Faults) -> Record:
        content = file.json()
        record = _record(file, content, faults)
        if image := images.get(record.id.casefold()):
            size = content.get("imageWidth"), content.get("imageHeight")
            record.exif = labelled_upright(image, *size)
        return record

    # LabelMe saves no file for an image on which nothing was drawn.
    records = finding.read_each(folder, (".json",), read, faults)
    result = finding.pair(images, records, faults, classes=(), background=True)
    for record in result.records:
        record.exif |= not record.source
    return result


def class_names(root: Path, split: str) -> list[str]:
    """The class of every shape under `root`."""
    names: list[str] = []

    def read(file: File, faults: Faults) -> None:
        names.extend(_record(file, file.json(), faults).labels)

    finding.read_each(root, (".json",), read, Faults())
    return names


def _record(file: File, content: Any, faults: Faults) -> Record:
    shapes = fields.member(content, "shapes", list)
    found = fields.parse_list(file.path, "shapes", shapes, _parse, faults)
    return Record.of(file.stem, file.path, found)


def _parse(shape: Any) -> Instance:
    label = fields.member(shape, "label", str).strip()
    points = fields.coordinates(fields.member(shape, "points", list))
    kind = str(shape.get("shape_type") or "polygon").lower()
    if not label:
        raise ValueError("the label is empty")
    if kind == "rectangle" and len(points) == 4:
        xs, ys = sorted(points[::2]), sorted(points[1::2])
        points = fields.upright_box(xs[0], ys[0], xs[1], ys[1])
    elif kind == "circle" and len(points) == 4:
        (x, y), radius = points[:2], math.dist(points[:2], points[2:])
        turns = (math.tau * step / _CIRCLE_POINTS for step in range(_CIRCLE_POINTS))
        points = [v for t in turns for v in (x + radius * math.cos(t), y + radius * math.sin(t))]
    elif kind not in _OUTLINES:
        raise ValueError(f"a {kind!r} is not an outline; draw a polygon, rectangle or circle")
    holders = [shape, shape["flags"]] if isinstance(shape.get("flags"), dict) else [shape]
    ignore = any(fields.flag(holder, key) for holder in holders for key in ("difficult", "ignore"))
    return Instance(points, label, ignore)
