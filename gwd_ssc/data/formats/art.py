"""ICDAR2019 ArT: one JSON object, from each image's name to its list of polygons."""

from pathlib import Path
from typing import Any

from gwd_ssc.data import fields, finding
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.io.files import read_only_file

LAYOUT = "<split>_images/ (or test_part1_images/ and so on) and <split>_labels.json"


def read_labels(path: Path, faults: Faults) -> list[Record]:
    file = read_only_file(path, ".json")
    images = file.json()
    if not isinstance(images, dict) or not all(isinstance(v, list) for v in images.values()):
        raise UserError(f"{file.path}: expected an object with a list of words for each image")
    return [
        Record.of(name, file.path, fields.parse_list(file.path, name, words, _parse, faults))
        for name, words in images.items()
    ]


def load(root: Path, split: str, faults: Faults) -> Split:
    parts = [f for f in finding.subfolders(root) if f.name.lower().startswith(f"{split}_part")]
    images = finding.images_by_stem(parts or [finding.require(root, f"{split}_images")], faults)
    labels = finding.find(root, f"{split}_labels.json")
    return finding.pair(images, read_labels(labels, faults) if labels else [], faults)


def _parse(word: Any) -> Instance:
    points = fields.coordinates(fields.member(word, "points", list))
    return Instance(points, ignore=fields.flag(word, "illegibility"))
