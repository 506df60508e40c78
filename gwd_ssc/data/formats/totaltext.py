"""Total-Text: words as polygons, in MATLAB files or in text that prints NumPy arrays."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import fields, finding, pairing, sniffing
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

_SPLIT_FOLDERS = {"train": "Train", "test": "Test"}
_LABEL_FOLDERS = ("Groundtruth/Polygon", "Polygon", "txt_format", "Groundtruth", "gt", ".")
_ARRAY = r"\s*\[+([^\[\]]*)\]+[\s,;]*"
_ENTRY = re.compile(f"x:{_ARRAY}y:{_ARRAY}ornt:{_ARRAY}transcriptions:", re.IGNORECASE)
_DONT_CARE = "#"  # As the orientation: as the text, it can be a real word.


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return pairing.read_each(path, (".mat", ".txt"), _read, faults)


class TotalText(Reader):
    layout = (
        "Images/{Train,Test}/, and Groundtruth/Polygon/{Train,Test}/ or txt_format/{Train,Test}/"
    )

    def recognises(self, path: Path) -> bool:
        folders = filter(None, (_find_labels(path, split) for split in _SPLIT_FOLDERS))
        samples = (f for top in folders for f in sniffing.sample_files(top, (".mat", ".txt"), 0))
        return any(map(_is_own, samples))

    def locate(self, path: Path, split: str) -> Path:
        """The folder of images."""
        return finding.require_images(path, f"Images/{finding.choose(split, _SPLIT_FOLDERS)}")

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        images = pairing.images_by_stem([self.locate(path, split)], faults)
        labels = _find_labels(path, split)
        records = read_labels(labels, faults) if labels else []
        return pairing.pair(images, records, faults)


READER = TotalText()


def _find_labels(root: Path, split: str) -> Path | None:
    return finding.find(root, *(f"{folder}/{split}" for folder in _LABEL_FOLDERS))


def _is_own(path: Path) -> bool:
    if path.suffix.lower() == ".mat":
        return path.name.lower().startswith(("poly_gt_", "gt_"))
    return sniffing.head(path).lstrip().lower().startswith("x:")


def _read(file: File, faults: Faults) -> Record:
    if file.suffix == ".mat":
        found = fields.parse_each(file.path, _rows(file), _parse_row, faults)
    else:
        found = fields.parse_each(file.path, _entries(file), _parse_entry, faults)
    image_id = finding.strip_prefix(finding.strip_prefix(file.stem, "poly_"), "gt_")
    return Record.of(image_id, file.path, found)


def _entries(file: File) -> Iterator[tuple[int, str]]:
    """Each word with its first line: long arrays wrap."""
    entries: list[tuple[int, list[str]]] = []
    for number, line in fields.lines(file):
        if not entries or line.lower().startswith("x:"):
            entries.append((number, []))
        entries[-1][1].append(line)
    return ((number, " ".join(parts)) for number, parts in entries)


def _parse_entry(entry: str) -> Instance:
    match = _ENTRY.match(entry)
    if not match:
        raise ValueError("expected x: [[...]], y: [[...]], ornt: [...], transcriptions: [...]")
    xs, ys = (match[group].replace(",", " ").split() for group in (1, 2))
    return _word(xs, ys, match[3].strip("u'\" "))


def _rows(file: File) -> Iterator[tuple[str, np.ndarray]]:
    from scipy.io import loadmat  # Slow to import, and only this format needs it.

    try:
        variables = loadmat(io.BytesIO(file.data), variable_names=("polygt", "gt"))
    except Exception as error:  # A damaged file makes SciPy raise nearly anything.
        raise ValueError(f"not a readable MATLAB file: {error}") from None
    table = variables.get("polygt", variables.get("gt"))
    if table is None or (table.size and (table.dtype != object or table.shape[1:] != (6,))):
        raise ValueError("expected a cell array of six columns, named polygt or gt")
    return ((f"row {number}", row) for number, row in enumerate(table, 1))


def _parse_row(row: np.ndarray) -> Instance:
    _, xs, _, ys, _, orientation = (np.ravel(cell).tolist() for cell in row)
    return _word(xs, ys, "".join(map(str, orientation)))


def _word(xs: Sequence[Any], ys: Sequence[Any], orientation: str) -> Instance:
    if len(xs) != len(ys):
        raise ValueError(f"has {len(xs)} values of x and {len(ys)} of y")
    points = fields.coordinates([value for point in zip(xs, ys, strict=True) for value in point])
    return Instance(points, ignore=orientation == _DONT_CARE)
