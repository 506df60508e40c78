"""HRSC2016: an XML file an image, with each ship as a centre, two sides and an angle."""

from pathlib import Path
from xml.etree.ElementTree import Element

from gwd_ssc.data import fields, finding
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, line_of

LAYOUT = (
    "ImageSets/<split>.txt, and FullDataSet/ or else Train/ and Test/, "
    "each with AllImages/ and Annotations/"
)
CLASSES = ("ship",)


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return finding.read_each(finding.find(path, "Annotations") or path, (".xml",), _read, faults)


def load(root: Path, split: str, faults: Faults) -> Split:
    listing = finding.find(root, f"ImageSets/{split}.txt")
    if not listing:
        name = {"trainval": "Train", ".": "FullDataSet"}.get(split.lower(), split)
        folders = [finding.require(root, f"ImageSets/{split}.txt", name)]
    elif full := finding.find(root, "FullDataSet"):
        folders = [full]
    else:
        folders = [finding.require(root, name) for name in ("Train", "Test")]
    images = finding.images_by_stem([finding.require(f, "AllImages") for f in folders], faults)
    if listing:
        images = finding.listed(images, listing, faults)

    def read(file: File, faults: Faults) -> Record | None:
        return _read(file, faults) if not listing or file.stem.casefold() in images else None

    labels = filter(None, (finding.find(folder, "Annotations") for folder in folders))
    records = [r for path in labels for r in finding.read_each(path, (".xml",), read, faults)]
    return finding.pair(images, records, faults, CLASSES)


def _read(file: File, faults: Faults) -> Record:
    root = file.xml()
    if root.tag != "hrsc_image":
        raise ValueError(f"expected an <HRSC_Image>, found <{root.tag}>")
    ships = ((line_of(ship), ship) for ship in root.iter("hrsc_object"))
    return Record.of(file.stem, file.path, fields.parse_each(file.path, ships, _parse, faults))


def _parse(ship: Element) -> Instance:
    box = [fields.child_text(ship, f"mbox_{name}") for name in ("cx", "cy", "w", "h", "ang")]
    difficult = fields.number((ship.findtext("difficult") or "").strip() or 0)
    return Instance(fields.rotated_box(*fields.numbers(box)), CLASSES[0], difficult != 0)
