"""What the sets of the Robust Reading Competition share: `gt_<image>.txt`, a word a line."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data import fields, finding
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

Parser = Callable[[str], Instance]


class Folders(NamedTuple):
    """The names of a split's downloads, the usual one first."""

    images: list[str]
    labels: list[str]


def describe(splits: Mapping[str, Folders]) -> str:
    return "; ".join(
        f"{split}: " + " and ".join(f"{names[0]}/" for names in folders if names)
        for split, folders in splits.items()
    )


def is_dont_care(text: str) -> bool:
    return text.rstrip(",;") in ("###", '"###"')


def read_labels(path: Path, parse: Parser, faults: Faults) -> list[Record]:
    def read(file: File, faults: Faults) -> Record:
        image_id = finding.strip_prefix(file.stem, "gt_")
        return Record.of(image_id, file.path, fields.parse_lines(file, parse, faults))

    return finding.read_each(path, (".txt",), read, faults)


def load(
    root: Path, split: str, splits: Mapping[str, Folders], parse: Parser, faults: Faults
) -> Split:
    images, labels = finding.choose(split, splits)
    first = finding.require(root, *images)
    # Large sets come in parts, named `<folder>_1`, `<folder>_2` and so on.
    stem = first.name.lower().removesuffix("_1")
    parts = [f for f in finding.subfolders(root) if f.name.lower().rstrip("_0123456789") == stem]
    path = finding.find(root, *labels, *(f"{name}.zip" for name in labels))
    records = read_labels(path, parse, faults) if path else []
    return finding.pair(finding.images_by_stem(parts or [first], faults), records, faults)
