"""MMOCR 1.x: a JSON file for each split, with a `data_list` of images and their `instances`."""

from pathlib import Path
from typing import Any

from gwd_ssc.data import fields, sniffing
from gwd_ssc.data.exports import Entry, ExportReader
from gwd_ssc.data.records import TEXT, Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File


class MMOCR(ExportReader):
    layout = "textdet_<split>.json, and the images that it names"
    file_suffixes = (".json",)
    usual_files = ("textdet_{}.json",)  # The spotting task's file has the same words again.
    classes = (TEXT,)

    def is_own(self, path: Path) -> bool:
        # The recognition task's file has no outlines.
        return sniffing.has_keys(path, "data_list", "img_path", "(?:polygon|bbox)")

    def parse(self, file: File, faults: Faults) -> list[Entry]:
        def parse_image(image: Any) -> Entry:
            name = fields.member(image, "img_path", str)
            words = fields.member(image, "instances", list)
            found = fields.parse_list(file.path, f"{name}, instances", words, _parse, faults)
            size = image.get("width"), image.get("height")
            return Entry(Record.of(name, file.path, found), name, size)

        images = fields.member(file.json(), "data_list", list)
        parsed = fields.parse_list(file.path, "data_list", images, parse_image, faults)
        return [entry for _, entry in parsed]


READER = MMOCR()


def _parse(word: Any) -> Instance:
    if isinstance(word, dict) and "polygon" not in word:
        corners = fields.coordinates(fields.member(word, "bbox", list))
        if len(corners) != 4:
            raise ValueError(f"expected left, top, right and bottom, found {len(corners)} values")
        outline = fields.box_between(corners)
    else:
        outline = fields.coordinates(fields.member(word, "polygon", list))
    return Instance(outline, ignore=fields.flag(word, "ignore"))
