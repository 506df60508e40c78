"""What the sets of the Robust Reading Competition share: `gt_<image>.txt`, a word a line."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data import fields, finding, pairing
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

Parser = Callable[[str], Instance]


class Folders(NamedTuple):
    """The names of a split's downloads, the usual one first."""

    images: list[str]
    labels: list[str]


def is_dont_care(text: str) -> bool:
    return text.rstrip(",;") in ("###", '"###"')


class Competition(Reader):
    """One of its sets: the downloads of each split, and how to parse a line."""

    def __init__(self, downloads: Mapping[str, Folders], parse: Parser) -> None:
        self._downloads = downloads
        self._parse = parse
        self.layout = "; ".join(
            f"{split}: " + " and ".join(f"{names[0]}/" for names in folders if names)
            for split, folders in downloads.items()
        )

    def recognises(self, path: Path) -> bool:
        downloads = self._downloads.values()
        return any(_find_labels(path, folders) for folders in downloads)

    def locate(self, path: Path, split: str) -> list[Path]:
        """The folders of images. Large sets come in parts: `<folder>_1`, `<folder>_2` and so on."""
        first = finding.require_images(path, *finding.choose(split, self._downloads).images)
        stem = first.name.lower().removesuffix("_1")
        folders = finding.subfolders(path)
        parts = [folder for folder in folders if folder.name.lower().rstrip("_0123456789") == stem]
        return parts or [first]

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        images = pairing.images_by_stem(self.locate(path, split), faults)
        labels = _find_labels(path, finding.choose(split, self._downloads))
        records = self.read_labels(labels, faults) if labels else []
        return pairing.pair(images, records, faults)

    def read_labels(self, path: Path, faults: Faults) -> list[Record]:
        return pairing.read_each(path, (".txt",), self._read, faults)

    def _read(self, file: File, faults: Faults) -> Record:
        image_id = finding.strip_prefix(file.stem, "gt_")
        return Record.of(image_id, file.path, fields.parse_lines(file, self._parse, faults))


def _find_labels(root: Path, folders: Folders) -> Path | None:
    zips = [f"{name}.zip" for name in folders.labels]
    return finding.find(root, *folders.labels, *zips)
