"""Going through a dataset for everything that is wrong or odd in it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gwd_ssc.data.finding import WHOLE
from gwd_ssc.data.learnable import learnable
from gwd_ssc.data.records import Record, Split
from gwd_ssc.data.splits import read_split, split_names
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.geometry.polygons import bounds, defects
from gwd_ssc.io.images import decode
from gwd_ssc.io.parallel import map_images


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
    """Examine the splits `names`, by default each one that is there."""
    # Where there is none, reading 'train' says what the root should hold.
    for name in names or split_names(dataset, root) or ["train"]:
        faults = Faults()
        split = read_split(dataset, root, name, classes, faults)
        yield _examine(name, split, faults)


def _examine(name: str, split: Split, faults: Faults) -> Survey:
    survey = Survey(name, split, faults, [], [], [])
    has_learnable = False
    outcomes = map_images(_decoded_size, split.records, "Decoding")
    for record, outcome in zip(split.records, outcomes, strict=True):
        odd = defects(record.polygons)
        if isinstance(outcome, UserError):
            faults.append(str(outcome))
        else:
            survey.readable.append(record)
            survey.sizes.append(outcome)
            outside = _is_outside(record, outcome)
            odd["outside the image"] = np.flatnonzero(outside)
            has_learnable |= bool(np.any(learnable(record) & ~outside))
        found = sorted((index, kind) for kind, indices in odd.items() for index in indices.tolist())
        survey.oddities.extend((record.where(index), kind) for index, kind in found)
    needs_objects = split.labelled or name == WHOLE
    if needs_objects and not (has_learnable or faults):
        faults.append(_nothing_to_learn(name, split))
    return survey


def _is_outside(record: Record, size: tuple[int, int]) -> np.ndarray:
    boxes = bounds(record.polygons)
    beyond_an_edge = (boxes[:, :2] > size) | (boxes[:, 2:] < 0)
    return beyond_an_edge.any(axis=1)


def _nothing_to_learn(name: str, split: Split) -> str:
    count = sum(len(record.labels) for record in split.records)
    cause = f"all {count} objects are ignored, degenerate or outside their images"
    return f"{name!r} has nothing to learn from: {cause if count else 'it has no objects'}"


def _decoded_size(record: Record) -> tuple[int, int] | UserError:
    """Only decoding all of a file shows that it is not truncated."""
    try:
        return decode(str(record.image), record.exif).size
    except UserError as error:
        return error
