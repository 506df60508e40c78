"""COCO-Text: one JSON file of `imgs`, `anns` and `imgToAnns`, over COCO's 2014 images."""

from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import fields, finding
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, read_only_file

LAYOUT = "cocotext.v2.json and train2014/"


def read_labels(path: Path, faults: Faults) -> list[Record]:
    """The validation split, which is the one that results are reported on."""
    return [record for record, _ in _read(read_only_file(path, ".json"), "val", faults)]


def load(root: Path, split: str, faults: Faults) -> Split:
    labels = finding.require(root, "cocotext.v2.json", "annotations/cocotext.v2.json")
    named = _read(read_only_file(labels, ".json"), split.lower(), faults)
    if not named:
        faults.raise_if_any()
        raise finding.MissingSplitError(f"{labels}: has no images in the set {split!r}")
    images = finding.images_by_stem([finding.require(root, "train2014", "images")], faults)
    for record, name in named:
        record.image = images.get(Path(name).stem.casefold())
        if record.image is None:
            faults.append(f"{record.source}: found no image {name!r}")
    return Split([record for record, _ in named if record.image])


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
