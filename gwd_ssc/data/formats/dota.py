"""DOTA and folders in its style: `x1 y1 ... x4 y4 class [difficulty]`, a file an image."""

import re
import sys
from pathlib import Path

import numpy as np

from gwd_ssc.data import fields, finding
from gwd_ssc.data.records import Instance, Record, Split, Tile
from gwd_ssc.errors import Faults
from gwd_ssc.geometry.windows import MIN_INSIDE, shares_inside
from gwd_ssc.io.files import File

LAYOUT = "<split>/images/ and <split>/labelTxt/ (or annfiles/)"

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
_TILE_NAME = re.compile(r"(.+)__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
_MAX_SCALE = 16  # In a tile's name, DOTA's devkit puts the scale where MMRotate puts the size.
_NUMBER = re.compile(r"[-+]?[\d.]+")
_DIFFICULTIES = ("0", "1", "2")  # Easy, difficult, cut by a tile.


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return finding.read_each(path, (".txt",), _read, faults)


def load(root: Path, split: str, faults: Faults, version: str | None = None) -> Split:
    folder = finding.require(root, *finding.fill(["{}"], split))
    parts = [part for part in finding.subfolders(folder) if part.name.lower().startswith("part")]
    images = finding.images_by_stem(parts or [finding.require(folder, "images")], faults)
    labels = _label_folder(folder, version)
    result = finding.pair(images, read_labels(labels, faults) if labels else [], faults)
    for record in result.records:
        record.tile = _parse_tile_name(record.id)[0]
        record.exif = True
    # MMRotate's splitter writes an empty label file for each tile of an unlabelled image.
    result.labelled = any(record.labels for record in result.records)
    result.classes = CLASSES[version] if version else ()
    return result


def class_names(root: Path, split: str) -> list[str]:
    """The class of every object in every split under `root`."""
    folders = filter(None, (_label_folder(f, None) for f in [root, *finding.subfolders(root)]))
    return [name for f in folders for r in read_labels(f, Faults()) for name in r.labels]


def _label_folder(folder: Path, version: str | None) -> Path | None:
    official = [f"labelTxt-v{version}/{name}" for name in ("labelTxt", "DOTA-v{0}_{1}")]
    official += ["DOTA-v{0}_{1}", f"labelTxt-v{version}"]
    names = [name.format(version, folder.name) for name in official] if version else []
    return finding.find(folder, *names, "labelTxt", "annfiles", "labels", "labelTxt.zip")


def _read(file: File, faults: Faults) -> Record:
    parsed = fields.parse_lines(file, _parse, faults)
    record = Record.of(file.stem, file.path, ((line, one) for line, (one, _) in parsed))
    record.tile, size = _parse_tile_name(record.id)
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
    difficulty = words.pop() if len(words) > 1 and _NUMBER.fullmatch(words[-1]) else "0"
    if len(words) > 1 and (_NUMBER.fullmatch(words[0]) or set(words) & set(_DIFFICULTIES)):
        raise ValueError(f"expected 8 coordinates, a class and a difficulty: {len(values)} fields")
    if difficulty not in _DIFFICULTIES:
        raise ValueError(f"the difficulty is {difficulty}, not 0, 1 or 2")
    name = sys.intern(" ".join(words).strip())
    if not name:
        raise ValueError("the class is empty")
    return Instance(corners, name, difficulty != "0"), difficulty


def _parse_tile_name(name: str) -> tuple[Tile | None, float | None]:
    """The tile that `<id>__<n>__<left>___<top>` names, and its size if `n` is one."""
    match = _TILE_NAME.fullmatch(name)
    if not match or not float(match[2]):
        return None, None
    n = float(match[2])
    scale, size = (n, None) if n <= _MAX_SCALE else (1.0, n)
    return Tile(match[1], int(match[3]), int(match[4]), scale), size
