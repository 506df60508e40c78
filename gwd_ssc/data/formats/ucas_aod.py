"""UCAS-AOD: `CAR/` and `PLANE/`, with eight corner coordinates first on each line of a label."""

import hashlib
import re
from pathlib import Path

from gwd_ssc.data import fields, finding
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

LAYOUT = "CAR/ and PLANE/, each with P0001.png, P0001.txt and so on"
CLASSES = ("car", "plane")

# Both folders number from 1. Published split lists put the planes after the 510 cars.
_FIRST_NUMBER = {"car": 0, "plane": 510}
_TRAIN_SHARE = 1110 / 1510


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return finding.read_each(path, (".txt",), _read, faults)


def load(root: Path, split: str, faults: Faults) -> Split:
    images, records = {}, []
    for name in CLASSES:
        folder = finding.require(root, name.upper())
        records += read_labels(folder, faults)
        for path in finding.images_by_stem([folder], faults).values():
            with faults.at(path):
                images[_image_id(name, path.stem).casefold()] = path
    whole = finding.pair(images, records, faults, CLASSES)
    by_id = {record.id.casefold(): record for record in whole.records}
    if finding.find(root, "ImageSets"):
        by_id = finding.listed(by_id, finding.require(root, f"ImageSets/{split}.txt"), faults)
    else:
        # There is no official split. A hash draws the same one on every machine.
        drawn = sorted(by_id, key=lambda key: hashlib.sha256(key.encode()).digest())
        count = round(len(drawn) * _TRAIN_SHARE)
        parts = {"train": drawn[:count], "trainval": drawn[:count], "test": drawn[count:]}
        by_id = {key: by_id[key] for key in sorted(finding.choose(split, parts))}
    whole.records = list(by_id.values())
    return whole


def _read(file: File, faults: Faults) -> Record | None:
    name = Path(file.path).parent.name.lower()
    if name not in CLASSES:  # Split lists and notes.
        return None

    def parse(line: str) -> Instance:
        values = fields.split(line)
        if len(values) != 13:
            raise ValueError(f"expected 13 numbers, found {len(values)}")
        # The angle and the upright box that follow differ in meaning from file to file.
        return Instance(fields.numbers(values)[:8], name)

    return Record.of(_image_id(name, file.stem), file.path, fields.parse_lines(file, parse, faults))


def _image_id(name: str, stem: str) -> str:
    if not re.fullmatch(r"[Pp][0-9]+", stem):
        raise ValueError("expected a name such as P0001")
    return f"P{int(stem[1:]) + _FIRST_NUMBER[name]:04}"
