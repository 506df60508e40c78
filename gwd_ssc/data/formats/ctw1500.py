"""SCUT-CTW1500: text lines as 14-point polygons, in either version of the labels.

Version 1 has a box and then offsets from its corner. Version 2 has XML for training, and
`x1,y1,...,x14,y14,####text` for testing.
"""

from pathlib import Path
from xml.etree.ElementTree import Element

from gwd_ssc.data import fields, finding, pairing, sniffing
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, line_of

_VERSION_2_LABELS = {"train": "ctw1500_train_labels", "test": "gt_ctw1500"}
_TEXT_MARK = "####"
_DONT_CARE = "###"


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return pairing.read_each(path, (".txt", ".xml"), _read, faults)


class CTW1500(Reader):
    layout = (
        "train_images/, train_labels/, test_images/ and test_labels/ (version 2), "
        "or <split>/text_image/ and <split>/text_label_curve/ (version 1)"
    )

    def recognises(self, path: Path) -> bool:
        found = filter(None, (_find_labels(path, split) for split in _VERSION_2_LABELS))
        for labels in found:
            if labels.name.lower().startswith("text_label_") or "ctw1500" in labels.name.lower():
                return True
            # Any dataset may have a `train_labels`.
            samples = sniffing.sample_files(labels, (".txt", ".xml"), depth=1)
            if any(sniffing.contains(file, f"<segs>|,{_TEXT_MARK}") for file in samples):
                return True
        return False

    def locate(self, path: Path, split: str) -> Path:
        """The folder of images."""
        finding.choose(split, _VERSION_2_LABELS)
        return finding.require_images(path, f"{split}_images", f"{split}/text_image")

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        by_stem = pairing.images_by_stem([self.locate(path, split)], faults)
        images = {_image_id(stem): image for stem, image in by_stem.items()}
        labels = _find_labels(path, split.lower())
        records = read_labels(labels, faults) if labels else []
        return pairing.pair(images, records, faults)


READER = CTW1500()


def _find_labels(root: Path, split: str) -> Path | None:
    version_2 = [f"{split}_labels", _VERSION_2_LABELS[split], f"{split}_labels.zip"]
    version_1 = [f"{split}/text_label_curve", f"{split}/text_label_circum"]
    return finding.find(root, *version_2, *version_1)


def _image_id(stem: str) -> str:
    """`0001001.txt` labels `1001.jpg`."""
    return stem.lstrip("0").zfill(4) if stem.isdigit() else stem


def _read(file: File, faults: Faults) -> Record:
    if file.suffix == ".xml":
        root = file.xml()
        if next(root.iter("image"), None) is None:
            raise ValueError(f"expected an <image> in <{root.tag}>")
        boxes = ((line_of(box), box) for box in root.iter("box"))
        version, found = 2, fields.parse_each(file.path, boxes, _parse_box, faults)
    elif _TEXT_MARK.encode() in file.data:
        version, found = 2, fields.parse_lines(file, _parse_points, faults)
    else:
        version, found = 1, fields.parse_lines(file, _parse_offsets, faults)
    record = Record.of(_image_id(file.stem), file.path, found)
    record.version = version
    return record


def _parse_offsets(line: str) -> Instance:
    values = fields.numbers(fields.split(line))
    if len(values) != 32:
        raise ValueError(f"expected a box and 14 offsets (32 numbers), found {len(values)}")
    return Instance([value + values[index % 2] for index, value in enumerate(values[4:])])


def _parse_points(line: str) -> Instance:
    points, mark, text = line.partition(_TEXT_MARK)
    if not mark:
        raise ValueError(f"expected {_TEXT_MARK} and the text after the coordinates")
    return Instance(fields.coordinates(fields.split(points)), ignore=text == _DONT_CARE)


def _parse_box(box: Element) -> Instance:
    points = fields.coordinates(fields.split(fields.child_text(box, "segs")))
    return Instance(points, ignore=(box.findtext("label") or "").strip() == _DONT_CARE)
