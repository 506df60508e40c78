"""DOTA and folders in its style: `x1 y1 ... x4 y4 class [difficulty]`, a file an image."""

import re
from pathlib import Path

import numpy as np

from gwd_ssc.data import fields, finding, pairing, sniffing
from gwd_ssc.data.classes import labels_of
from gwd_ssc.data.formats import yolo_obb
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.data.tile_names import parse_tile_name
from gwd_ssc.errors import Faults
from gwd_ssc.geometry.windows import MIN_INSIDE, shares_inside
from gwd_ssc.io.files import File

_V1_0 = (
    *("plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle"),
    *("large-vehicle", "ship", "tennis-court", "basketball-court", "storage-tank"),
    *("soccer-ball-field", "roundabout", "harbor", "swimming-pool", "helicopter"),
)
CLASSES = {
    "1.0": _V1_0,
    "1.5": (*_V1_0, "container-crane"),
    "2.0": (*_V1_0, "container-crane", "airport", "helipad"),
}

_HEADER = re.compile(r"['\"]?(imagesource|gsd|acquisition dates?)\b", re.IGNORECASE)
_LABEL_FOLDERS = ("labelTxt", "annfiles", "labels")
_NUMBER = re.compile(r"[-+]?[\d.]+")
_DIFFICULTIES = ("0", "1", "2")  # Easy, difficult, cut by a tile.


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return pairing.read_each(path, (".txt",), _read, faults)


class DOTA(Reader):
    """One `version` of the benchmark, or with none, any classes in its style."""

    layout = "<split>/images/ and <split>/labelTxt/ (or annfiles/)"

    def __init__(self, version: str | None = None) -> None:
        self._version = version

    def recognises(self, path: Path) -> bool:
        folders = [path, *finding.subfolders(path)]
        if self._version:  # Only the names of the download's folders tell the version.
            return any(finding.find(f, *self._official_folders(f)) for f in folders)
        label_folders = filter(None, map(self._find_labels, folders))
        return any(map(_holds_own_labels, label_folders))

    def locate(self, path: Path, split: str) -> tuple[list[Path], Path | None]:
        """The folders of images, and that of the labels."""
        folder = finding.find(path, *finding.fill(["{}"], split))
        if folder is None:
            images = finding.require_images(path, *finding.fill(["{}/images", "images/{}"], split))
            return [images], finding.find(path, *(f"{f}/{images.name}" for f in _LABEL_FOLDERS))
        children = finding.subfolders(folder) if folder.is_dir() else []
        parts = [child for child in children if child.name.lower().startswith("part")]
        return parts or [finding.require_images(folder, "images")], self._find_labels(folder)

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        image_folders, labels = self.locate(path, split)
        images = pairing.images_by_stem(image_folders, faults)
        records = read_labels(labels, faults) if labels else []
        result = pairing.pair(images, records, faults, CLASSES.get(self._version or "", ()))
        for record in result.records:
            record.tile, _ = parse_tile_name(record.id)
            record.exif = True
        # MMRotate's splitter writes an empty label file for each tile of an unlabelled image.
        result.labelled = any(record.labels for record in result.records)
        return result

    def class_names(self, path: Path, split: str, loaded: list[Record]) -> list[str]:
        tops = [path, *finding.subfolders(path)]
        label_folders = []
        for labels in filter(None, map(self._find_labels, tops)):
            # Splits in folders side by side may number their images alike.
            by_split = finding.subfolders(labels) if labels.is_dir() else []
            label_folders += [labels, *(f for f in by_split if finding.split_spelt(f.name))]
        return labels_of(r for labels in label_folders for r in read_labels(labels, Faults()))

    def _find_labels(self, folder: Path) -> Path | None:
        official = self._official_folders(folder) if self._version else []
        return finding.find(folder, *official, *_LABEL_FOLDERS, "labelTxt.zip")

    def _official_folders(self, folder: Path) -> list[str]:
        outer = f"labelTxt-v{self._version}"
        inner = f"DOTA-v{self._version}_{folder.name}"
        return [f"{outer}/labelTxt", f"{outer}/{inner}", inner, outer]


READER = DOTA()
VERSION_1_0, VERSION_1_5, VERSION_2_0 = map(DOTA, CLASSES)


def _holds_own_labels(folder: Path) -> bool:
    if folder.name.lower().startswith("labeltxt"):
        return True
    # Ultralytics keeps a converted dataset's first labels in `labels/train_original`.
    samples = sniffing.sample_files(folder, (".txt",), depth=1)
    own = (path for path in samples if not path.parent.name.endswith("_original"))
    return any(map(_starts_with_an_object, own))


def _starts_with_an_object(path: Path) -> bool:
    """Nine numbers could as well be YOLO's."""
    for line in filter(None, map(str.strip, sniffing.head(path).splitlines())):
        try:
            if _parse(line):
                return not yolo_obb.has_own_shape(line)
        except ValueError:
            return False
    return False


def _read(file: File, faults: Faults) -> Record:
    parsed = fields.parse_lines(file, _parse, faults)
    record = Record.of(file.stem, file.path, ((line, one) for line, (one, _) in parsed))
    record.tile, size = parse_tile_name(record.id)
    cut = [index for index, (_, (_, difficulty)) in enumerate(parsed) if difficulty == "2"]
    if size and cut:
        # MMRotate's splitter keeps outlines whole, and gives a 2 to any that crosses the edge
        # and to some with fractional corners that do not. So measure what is really inside.
        window = np.array([[0, 0, size, size]])
        _, inside, shares = shares_inside(window, [record.polygons[index] for index in cut])
        record.ignore[np.take(cut, inside)] = shares <= MIN_INSIDE
    return record


def _parse(line: str) -> tuple[Instance, str] | None:
    if _HEADER.match(line):
        return None
    values = fields.split(line)
    words = values[8:]
    if not words:
        raise ValueError(f"expected 8 coordinates and a class, found {len(values)} fields")
    corners = fields.numbers(values[:8])
    if _NUMBER.match(words[0]) and yolo_obb.is_own_line(line):
        raise ValueError("a class number and then fractions: this is a line of yolo-obb")
    difficulty = words.pop() if len(words) > 1 and _NUMBER.fullmatch(words[-1]) else "0"
    if len(words) > 1 and (_NUMBER.fullmatch(words[0]) or set(words) & set(_DIFFICULTIES)):
        raise ValueError(f"expected 8 coordinates, a class and a difficulty: {len(values)} fields")
    if difficulty not in _DIFFICULTIES:
        raise ValueError(f"the difficulty is {difficulty}, not 0, 1 or 2")
    name = fields.class_name(" ".join(words))
    return Instance(corners, name, difficulty != "0"), difficulty
