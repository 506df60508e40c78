"""ICDAR2019 ArT: one JSON object, from each image's name to its list of polygons."""

from pathlib import Path
from typing import Any

from gwd_ssc.data import fields, finding, pairing, sniffing
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.io.files import read_only_file


def read_labels(path: Path, faults: Faults) -> list[Record]:
    file = read_only_file(path, ".json")
    images = file.json()
    if not isinstance(images, dict) or not all(isinstance(v, list) for v in images.values()):
        raise UserError(f"{file.path}: expected an object with a list of words for each image")
    return [
        Record.of(name, file.path, fields.parse_list(file.path, name, words, _parse, faults))
        for name, words in images.items()
    ]


class ArT(Reader):
    layout = "<split>_images/ (or test_part1_images/ and so on) and <split>_labels.json"

    def recognises(self, path: Path) -> bool:
        labels = finding.find(path, "train_labels.json")
        return labels is not None and sniffing.has_keys(labels, "illegibility")

    def locate(self, path: Path, split: str) -> list[Path]:
        """The folders of images."""
        folders = finding.subfolders(path)
        parts = [folder for folder in folders if folder.name.lower().startswith(f"{split}_part")]
        return parts or [finding.require_images(path, f"{split}_images")]

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        images = pairing.images_by_stem(self.locate(path, split), faults)
        labels = finding.find(path, f"{split}_labels.json")
        records = read_labels(labels, faults) if labels else []
        return pairing.pair(images, records, faults)


READER = ArT()


def _parse(word: Any) -> Instance:
    points = fields.coordinates(fields.member(word, "points", list))
    return Instance(points, ignore=fields.flag(word, "illegibility"))
