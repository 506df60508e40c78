"""What every reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gwd_ssc.geometry.windows import FAR

TEXT = "text"
IGNORE_REGION = "__ignore__"  # LabelMe's label for a region in which nothing counts.
_REGION_LABELS = (IGNORE_REGION, "ignore")


def is_region(label: str, ignore: bool) -> bool:
    """Whether an object is a don't-care region for every class. Its label is then not a class."""
    return bool(ignore) and label in _REGION_LABELS


class Tile(NamedTuple):
    """Where a tile lies in its whole image: `whole = (point + (left, top)) / scale`."""

    image_id: str
    left: int
    top: int
    scale: float = 1.0

    def to_whole(self, points: np.ndarray) -> np.ndarray:
        return (points + np.array([self.left, self.top], dtype=np.float64)) / self.scale


class Instance(NamedTuple):
    """One labelled object as a parser finds it: `x1, y1, x2, y2, ...`, class, don't-care."""

    coordinates: list[float]
    label: str = TEXT
    ignore: bool = False


@dataclass
class Record:
    """One image and its labels.

    Attributes:
        id: Unique in the split.
        image: None where only the labels were read.
        polygons: One (K, 2) float64 array of pixels an object, exactly as labelled.
        labels: One class name an object, or another name where `is_region` holds.
        ignore: One bool an object: don't-care, difficult, or mostly outside a tile.
        exif: Whether the labels refer to the picture after its EXIF rotation.
        tile: Set if the image is part of a larger one.
        seams: The left, top, right and bottom at which the larger image goes on, or ±FAR.
        source: The label file, for messages.
        places: Each object's line in `source`, or its name in a format that has no lines.
        version: Of the label format, where the benchmark's protocol depends on it (CTW1500).
        boxes: (N, 4, 2) upright boxes, where the benchmark scores those instead (COCO-Text).
    """

    id: str
    image: Path | None = None
    polygons: list[np.ndarray] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    ignore: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=bool))
    exif: bool = False
    tile: Tile | None = None
    source: str = ""
    places: list[int | str] = field(default_factory=list)
    version: int | None = None
    boxes: np.ndarray | None = None
    seams: tuple[float, ...] = (-FAR, -FAR, FAR, FAR)

    @classmethod
    def of(cls, id: str, source: str, found: Iterable[tuple[int | str, Instance]]) -> "Record":
        """Gather the (place, instance) pairs that a parser found in the file `source`."""
        found = list(found)
        ignore = [one.ignore or one.label == IGNORE_REGION for _, one in found]
        return cls(
            id,
            polygons=[np.array(one.coordinates, np.float64).reshape(-1, 2) for _, one in found],
            labels=[one.label for _, one in found],
            ignore=np.array(ignore, dtype=bool),
            source=source,
            places=[place for place, _ in found],
        )

    def where(self, index: int) -> str:
        """The file and line of one object."""
        return locate(self.source or self.id, self.places[index] if self.places else index + 1)


@dataclass
class Split:
    """One split of a dataset.

    Attributes:
        labelled: False for a test split that comes without labels.
        originals: The whole images, if `records` are the tiles that `tile_split` cut from them.
        notes: What the reader left out on purpose, for `gwd-ssc check` to tell.
    """

    records: list[Record]
    classes: tuple[str, ...] = (TEXT,)
    labelled: bool = True
    originals: list[Record] | None = None
    notes: list[str] = field(default_factory=list)


def locate(source: str, place: int | str) -> str:
    return f"{source}:{place}" if isinstance(place, int) else f"{source}, {place}"
