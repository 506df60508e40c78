"""Going through a dataset for everything that is wrong or odd in it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gwd_ssc.data.finding import MissingSplitError
from gwd_ssc.data.records import Record, Split
from gwd_ssc.data.splits import read_split
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.geometry.polygons import bounds, defects
from gwd_ssc.io.images import decode
from gwd_ssc.io.parallel import map_images

# Each is looked for unless one that it names was found. '.' is a dataset with no splits.
_USUAL_SPLITS = {
    "train": (),
    "val": (),
    "trainval": ("train", "val"),
    "test": (),
    ".": ("train", "val", "trainval", "test"),
}


class Survey(NamedTuple):
    """One split, examined.

    Attributes:
        faults: What would stop training or scoring.
        oddities: (file and line, kind) of each label that is degenerate but handled.
        readable: The records whose images decode.
        sizes: The (width, height) of each of those.
    """

    name: str
    split: Split
    faults: Faults
    oddities: list[tuple[str, str]]
    readable: list[Record]
    sizes: list[tuple[int, int]]


def survey_splits(
    dataset: str, root: Path, names: Sequence[str] | None, classes: Sequence[str] | None
) -> Iterator[Survey]:
    """Examine the splits `names`, by default each of the usual ones that is there."""
    found: set[str] = set()
    missing = []
    for name in names or _USUAL_SPLITS:
        if not names and found.intersection(_USUAL_SPLITS[name]):
            continue
        faults = Faults()
        try:
            split = read_split(dataset, root, name, classes, faults)
        except MissingSplitError as error:
            if names:
                raise
            missing.append(error)
            continue
        found.add(name)
        yield _examine(name, split, faults)
    if not found:
        raise missing[0]


def _examine(name: str, split: Split, faults: Faults) -> Survey:
    survey = Survey(name, split, faults, [], [], [])
    outcomes = map_images(_decoded_size, split.records, "Decoding")
    for record, outcome in zip(split.records, outcomes, strict=True):
        odd = defects(record.polygons)
        if isinstance(outcome, UserError):
            faults.append(str(outcome))
        else:
            survey.readable.append(record)
            survey.sizes.append(outcome)
            boxes = bounds(record.polygons)
            outside = (boxes[:, :2] > outcome) | (boxes[:, 2:] < 0)
            odd["outside the image"] = np.flatnonzero(outside.any(axis=1))
        found = sorted((index, kind) for kind, indices in odd.items() for index in indices.tolist())
        survey.oddities.extend((record.where(index), kind) for index, kind in found)
    return survey


def _decoded_size(record: Record) -> tuple[int, int] | UserError:
    """Only decoding all of a file shows that it is not truncated."""
    try:
        return decode(str(record.image), record.exif).size
    except UserError as error:
        return error
