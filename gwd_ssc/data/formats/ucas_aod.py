"""UCAS-AOD: `CAR/` and `PLANE/`, with eight corner coordinates first on each line of a label."""

import hashlib
import re
from pathlib import Path

from gwd_ssc.data import fields, finding, pairing
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

CLASSES = ("car", "plane")

# Both folders number from 1. Published split lists put the planes after the 510 cars.
_FIRST_NUMBER = {"car": 0, "plane": 510}
_TRAIN_SHARE = 1110 / 1510


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return pairing.read_each(path, (".txt",), _read, faults)


class UCASAOD(Reader):
    layout = "CAR/ and PLANE/, each with P0001.png, P0001.txt and so on"

    def recognises(self, path: Path) -> bool:
        folders = [finding.find(path, name.upper()) for name in CLASSES]
        return all(folder and finding.holds(folder, (".txt",)) for folder in folders)

    def locate(self, path: Path, split: str) -> Path | None:
        """The list of the split's images, if the dataset has lists."""
        for name in CLASSES:
            finding.require_images(path, name.upper())
        if finding.find(path, "ImageSets"):
            return finding.require(path, f"ImageSets/{split}.txt")
        finding.choose(split, _drawn_splits([]))
        return None

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        listing = self.locate(path, split)
        images, records = {}, []
        for name in CLASSES:
            folder = finding.require(path, name.upper())
            records += read_labels(folder, faults)
            for image in pairing.images_by_stem([folder], faults).values():
                with faults.at(image):
                    images[_image_id(name, image.stem).casefold()] = image
        whole = pairing.pair(images, records, faults, CLASSES)
        by_id = {record.id.casefold(): record for record in whole.records}
        if listing:
            ids = list(pairing.listed(by_id, listing, faults))
        else:
            ids = sorted(finding.choose(split, _drawn_splits(list(by_id))))
        whole.records = [by_id[key] for key in ids]
        return whole


READER = UCASAOD()


def _drawn_splits(ids: list[str]) -> dict[str, list[str]]:
    """There is no official split. A hash draws the same one on every machine."""
    drawn = sorted(ids, key=lambda key: hashlib.sha256(key.encode()).digest())
    count = round(len(drawn) * _TRAIN_SHARE)
    return {"train": drawn[:count], "trainval": drawn[:count], "test": drawn[count:]}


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
