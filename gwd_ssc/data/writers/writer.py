"""What the writer of every label format provides."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from gwd_ssc.geometry.polygons import quadrilaterals

PLACES = 3  # Of a pixel.


class Shape(NamedTuple):
    """One object: (K, 2) pixels of the upright image. It has a score if a model labelled it."""

    points: np.ndarray
    label: str
    ignore: bool = False
    score: float | None = None


class LabelledImage(NamedTuple):
    """`name` is the image's path within its split's folder of images."""

    name: str
    size: tuple[int, int]
    shapes: list[Shape]


class Writer:
    """A label format. Its paths are relative to a split's folder, except `root_file`.

    Attributes:
        label_file: An image's own file of labels, with `{}` for its name less the suffix.
        split_file: The one file of labels for a whole split.
        root_file: The file that describes all the splits.
        notes: For the user, what the format could not hold, and for how many objects or images.
    """

    image_folder = "images"
    label_file: ClassVar[str | None] = None
    split_file: ClassVar[str | None] = None
    root_file: ClassVar[str | None] = None

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self.notes: dict[str, int] = {}

    def label_text(self, image: LabelledImage) -> str:
        raise NotImplementedError

    def split_text(self, images: Sequence[LabelledImage]) -> Iterator[str]:
        """In pieces, since a split may hold millions of objects."""
        raise NotImplementedError

    def root_text(self, splits: Sequence[str]) -> str:
        raise NotImplementedError

    def note(self, what: str, count: int = 1) -> None:
        if count:
            self.notes[what] = self.notes.get(what, 0) + count

    def quadrilaterals(self, shapes: Sequence[Shape]) -> np.ndarray:
        others = sum(len(shape.points) != 4 for shape in shapes)
        self.note("outlines written as their smallest rectangles", others)
        return quadrilaterals([shape.points for shape in shapes])

    def number_classes(self, images: Sequence[LabelledImage]) -> Mapping[str, int]:
        """From 0. The labels of regions to ignore, which are not classes, come last."""
        labels = (shape.label for image in images for shape in image.shapes)
        return {name: number for number, name in enumerate(dict.fromkeys([*self.classes, *labels]))}
