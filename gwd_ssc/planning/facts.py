"""What the rules need to know of a training set."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwd_ssc.data.learnable import learnable
from gwd_ssc.data.records import TEXT, Record, Split
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.polygons import bounds, rotated_boxes
from gwd_ssc.inference.description import ORIENTED
from gwd_ssc.io.images import image_size

_IMAGES_MEASURED = 2000


class DataFacts(NamedTuple):
    """The arrays are of up to 2,000 images and their objects, and the counts are of all.

    Attributes:
        image_sizes: (N, 2) widths and heights.
        images, labels: each object's row of `image_sizes`, and its class's id.
        long_sides, short_sides: of its rotated box.
        upright_sizes: (objects, 2) the width and height of its upright box.
    """

    image_count: int
    class_counts: np.ndarray
    image_sizes: np.ndarray
    images: np.ndarray
    labels: np.ndarray
    long_sides: np.ndarray
    short_sides: np.ndarray
    upright_sizes: np.ndarray

    def class_medians(self, values: np.ndarray) -> np.ndarray:
        """Of a value for each object, in each class that has any."""
        return np.array([np.median(values[self.labels == n]) for n in np.unique(self.labels)])


def task_of(split: Split) -> str:
    """Every format for text calls its one class that."""
    return TEXT if [name.casefold() for name in split.classes] == [TEXT] else ORIENTED


def measure_data(records: Sequence[Record], classes: Sequence[str]) -> DataFacts:
    counted = Counter(
        label
        for record in records
        for label, ignored in zip(record.labels, record.ignore, strict=True)
        if not ignored
    )
    measured = _sample_of(records)
    objects = [
        (image, record.polygons[index], classes.index(record.labels[index]))
        for image, record in enumerate(measured)
        for index in np.flatnonzero(learnable(record))
    ]
    if not objects:
        raise UserError("the training set has nothing to learn from: no object in it counts")
    images, polygons, labels = zip(*objects, strict=True)
    boxes, upright = rotated_boxes(list(polygons)), bounds(list(polygons))
    return DataFacts(
        image_count=len(records),
        class_counts=np.array([counted[name] for name in classes]),
        image_sizes=np.array([image_size(str(one.image), one.exif) for one in measured]),
        images=np.array(images),
        labels=np.array(labels),
        long_sides=boxes[:, 2],
        short_sides=boxes[:, 3],
        upright_sizes=upright[:, 2:] - upright[:, :2],
    )


def _sample_of(records: Sequence[Record]) -> Sequence[Record]:
    """Evenly from the images with objects and from those without, so that neither is missed."""
    step = -(-len(records) // _IMAGES_MEASURED)
    full = [record for record in records if not record.ignore.all()]
    empty = [record for record in records if record.ignore.all()]
    return full[::step] + empty[::step]
