"""HRSC2016: an XML file an image, with each ship as a centre, two sides and an angle."""

from pathlib import Path
from xml.etree.ElementTree import Element

from gwd_ssc.data import fields, finding, pairing
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, line_of

CLASSES = ("ship",)


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return pairing.read_each(finding.find(path, "Annotations") or path, (".xml",), _read, faults)


class HRSC2016(Reader):
    layout = (
        "ImageSets/<split>.txt, and FullDataSet/ or else Train/ and Test/, "
        "each with AllImages/ and Annotations/"
    )

    def recognises(self, path: Path) -> bool:
        folders = (f"{name}/AllImages" for name in ("FullDataSet", "Train", "Test"))
        return finding.find(path, *folders) is not None

    def locate(self, path: Path, split: str) -> tuple[list[Path], Path | None]:
        """The folders that hold `AllImages`, and the list of the split's images if it has one."""
        listing = finding.find(path, f"ImageSets/{split}.txt")
        if not listing:
            name = {"trainval": "Train", finding.WHOLE: "FullDataSet"}.get(split.lower(), split)
            folders = [finding.require(path, f"ImageSets/{split}.txt", name)]
        elif full := finding.find(path, "FullDataSet"):
            folders = [full]
        else:
            folders = [finding.require(path, name) for name in ("Train", "Test")]
        for folder in folders:
            finding.require_images(folder, "AllImages")
        return folders, listing

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        folders, listing = self.locate(path, split)
        image_folders = [finding.require(folder, "AllImages") for folder in folders]
        images = pairing.images_by_stem(image_folders, faults)
        if listing:
            images = pairing.listed(images, listing, faults)

        def read(file: File, faults: Faults) -> Record | None:
            return _read(file, faults) if not listing or file.stem.casefold() in images else None

        records = []
        for folder in folders:
            if labels := finding.find(folder, "Annotations"):
                records += pairing.read_each(labels, (".xml",), read, faults)
        return pairing.pair(images, records, faults, CLASSES)


READER = HRSC2016()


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
