"""COCO JSON with polygons, as labelling tools export it."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely

from gwd_ssc.data import fields, finding
from gwd_ssc.data.orientation import labelled_upright
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import read_file

LAYOUT = (
    "annotations/instances_<split>.json, <split>.json or <split>/_annotations.coco.json, "
    "and the images in <split>/, images/<split>/ or images/"
)

_FILES = (
    *("annotations/instances_{}.json", "annotations/instances_{}2017.json", "annotations/{}.json"),
    *("instances_{}.json", "{}.json", "{}/_annotations.coco.json", "{}/annotations.json"),
)
_IMAGE_FOLDERS = ("{}", "images/{}", "{}/images", "{}2017", "images/{}2017", "images", ".")


def load(root: Path, split: str, faults: Faults) -> Split:
    path = finding.require(root, *finding.fill(_FILES, split))
    found = (finding.find(root, name) for name in finding.fill(_IMAGE_FOLDERS, split))
    folders = [folder for folder in found if folder]
    records: dict[str, Record] = {}
    for record, image in _read(path, faults):
        with faults.at(path):
            name = PureWindowsPath(image["file_name"])  # Splits at either kind of slash.
            spellings = [name.name] if name.root else [name.as_posix(), name.name]
            record.image = _find_image(folders, spellings)
            record.exif = labelled_upright(record.image, image.get("width"), image.get("height"))
            record.id = Path(spellings[0]).with_suffix("").as_posix().replace("/", "_")
            if records.setdefault(record.id.casefold(), record) is not record:
                raise ValueError(f"lists two images named {record.id!r}")
    return Split(list(records.values()), (), any(record.labels for record in records.values()))


def class_names(root: Path, split: str) -> list[str]:
    """The class of every object in `split` and the usual splits beside it."""
    names = (finding.fill(_FILES, name) for name in {split, "train", "val", "trainval", "test"})
    paths = filter(None, {finding.find(root, *candidates) for candidates in names})
    return [name for path in paths for record, _ in _read(path, Faults()) for name in record.labels]


def _find_image(folders: list[Path], spellings: list[str]) -> Path:
    exact = (folder / name for name in spellings for folder in folders)
    path = next(filter(Path.is_file, exact), None)
    path = path or next(filter(None, (finding.find(f, *spellings) for f in folders)), None)
    if path is None:
        raise ValueError(f"found no image {spellings[0]!r}")
    return path


def _read(path: Path, faults: Faults) -> list[tuple[Record, dict[str, Any]]]:
    """Each image's labels, with its entry in `images`."""
    source = str(path)
    with faults.at(source):
        content = read_file(path).json()
        images = _by_id(content, "images", "file_name")
        categories = _by_id(content, "categories", "name")

        def parse(item: Any) -> tuple[str, Instance]:
            image_id, category_id = (
                str(fields.member(item, key, object)) for key in ("image_id", "category_id")
            )
            if image_id not in images:
                raise ValueError(f"image {image_id} is not in 'images'")
            if category_id not in categories:
                raise ValueError(f"class {category_id} is not in 'categories'")
            ignore = fields.flag(item, "iscrowd") or fields.flag(item, "ignore")
            name = categories[category_id]["name"].strip()
            return image_id, Instance(_outline(item, ignore), name, ignore)

        found: dict[str, list[tuple[int | str, Instance]]] = {key: [] for key in images}
        items = fields.member(content, "annotations", list) if "annotations" in content else []
        for place, (key, one) in fields.parse_list(source, "annotations", items, parse, faults):
            found[key].append((place, one))
        return [(Record.of(key, source, found[key]), image) for key, image in images.items()]
    return []


def _by_id(content: Any, key: str, name: str) -> dict[str, dict[str, Any]]:
    """A list of objects by their ids. Each has a string called `name`."""
    table: dict[str, dict[str, Any]] = {}
    for entry in fields.member(content, key, list):
        if not fields.member(entry, name, str).strip():
            raise ValueError(f"{key!r} has an empty {name!r}")
        if table.setdefault(str(fields.member(entry, "id", object)), entry) is not entry:
            raise ValueError(f"{key!r} has the id {entry['id']} twice")
    return table


def _outline(item: dict[str, Any], ignore: bool) -> list[float]:
    parts = item.get("segmentation")
    if parts and isinstance(parts, list):
        if len(parts) == 1 or not all(isinstance(part, list) and len(part) > 2 for part in parts):
            return fields.coordinates(parts[0] if isinstance(parts[0], list) else parts)
        points = np.reshape(
            [value for part in parts for value in fields.coordinates(part)], (-1, 2)
        )
        return shapely.get_coordinates(shapely.multipoints(points).convex_hull).ravel().tolist()
    if parts and not ignore:
        raise ValueError("the segmentation is a run-length mask; export polygons")
    left, top, _, _, right, bottom, _, _ = fields.sized_box(fields.member(item, "bbox", list))
    attributes = item.get("attributes")  # Where CVAT keeps the angle of a rotated box.
    degrees = fields.number(attributes.get("rotation", 0)) if isinstance(attributes, dict) else 0
    centre = (left + right) / 2, (top + bottom) / 2
    return fields.rotated_box(*centre, right - left, bottom - top, math.radians(degrees))
