"""COCO-Text: one JSON file of `imgs`, `anns` and `imgToAnns`, over COCO's 2014 images."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import fields, finding, pairing, sniffing
from gwd_ssc.data.image_search import home_of
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, read_only_file

_FILES = ("cocotext.v2.json", "annotations/cocotext.v2.json")


def read_labels(path: Path, faults: Faults) -> list[Record]:
    """The validation split, which is the one that results are reported on."""
    return [record for record, _ in _read(read_only_file(path, ".json"), "val", faults)]


class COCOText(Reader):
    layout = "cocotext.v2.json and train2014/"
    file_suffixes = (".json",)

    def recognises(self, path: Path) -> bool:
        if path.is_dir():
            return finding.find(path, *_FILES) is not None
        return sniffing.has_keys(path, "imgToAnns")

    def locate(self, path: Path, split: str) -> Path:
        """The label file."""
        labels = finding.require(path, *_FILES) if path.is_dir() else path
        has_sets = sniffing.has_keys(labels, "set")  # If not, reading it says what is wrong.
        if has_sets and not sniffing.contains(labels, rf'"set"\s*:\s*"(?i:{re.escape(split)})"'):
            raise finding.MissingSplitError(f"{labels}: has no images in the set {split!r}")
        return labels

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        labels = self.locate(path, split)
        named = _read(read_only_file(labels, ".json"), split.lower(), faults)
        folder = finding.require(home_of(labels), "train2014", "images")
        images = pairing.images_by_stem([folder], faults)
        for record, name in named:
            record.image = images.get(pairing.stem_of(name))
            if record.image is None:
                faults.append(f"{record.source}: found no image {name!r}")
        return Split([record for record, _ in named if record.image], labelled=bool(named))


READER = COCOText()


def _read(file: File, split: str, faults: Faults) -> list[tuple[Record, str]]:
    """Each image of `split`, with its file name."""
    named = []
    with faults.at(file.path):
        content = file.json()
        images, words, owned = (
            fields.member(content, key, dict) for key in ("imgs", "anns", "imgToAnns")
        )
        for key, image in images.items():
            with faults.at(f"{file.path}, image {key}"):
                if fields.keyword(image, "set", ("train", "val", "test")) != split:
                    continue
                ids = fields.member(owned, key, list) if key in owned else []
                items = ((f"annotation {i}", words.get(str(i))) for i in ids)
                found = fields.parse_each(file.path, items, _parse, faults)
                record = Record.of(key, file.path, ((place, word) for place, (word, _) in found))
                record.boxes = np.reshape([box for _, (_, box) in found], (-1, 4, 2))
                named.append((record, fields.member(image, "file_name", str)))
    return named


def _parse(word: Any) -> tuple[Instance, list[float]]:
    if word is None:
        raise ValueError("is not in 'anns'")
    box = fields.sized_box(fields.member(word, "bbox", list))
    outline = fields.coordinates(fields.member(word, "mask", list)) if word.get("mask") else box
    legibility = fields.keyword(word, "legibility", ("legible", "illegible"))
    return Instance(outline, ignore=legibility == "illegible"), box
