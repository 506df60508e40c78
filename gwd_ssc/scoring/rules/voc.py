"""Average precision of oriented boxes, as DOTA's devkit computes it."""

from collections.abc import Sequence

import numpy as np

from gwd_ssc.data.classes import class_indices, unknown_class
from gwd_ssc.data.geometry import quadrilaterals
from gwd_ssc.data.overlap import Layer
from gwd_ssc.data.records import Record
from gwd_ssc.errors import UserError
from gwd_ssc.scoring.detections import Detections


def voc07(recall: np.ndarray, precision: np.ndarray) -> float:
    # Not `linspace`: the devkit's levels include 0.30000000000000004, which 3 of 10 misses.
    reached = np.searchsorted(recall, np.arange(0, 1.1, 0.1))
    return float(np.append(_envelope(precision), 0)[reached].mean())


def voc12(recall: np.ndarray, precision: np.ndarray) -> float:
    return float(np.diff(recall, prepend=0) @ _envelope(precision))


AVERAGES = {"voc07": voc07, "voc12": voc12}


def average_precisions(
    records: Sequence[Record],
    detections: Sequence[Detections],
    classes: Sequence[str],
    thresholds: Sequence[float],
    average: str,
) -> dict[str, list[float]]:
    """The AP at each IoU threshold of each class that has a label that counts.

    By falling score, a detection takes the label it overlaps most, be that difficult or taken.
    If the IoU is over the threshold, a difficult label makes it count as nothing and a free one
    makes it true. Any other detection is false.
    """
    truth, found = _layer(records, classes), _layer(detections, classes)
    difficult = np.concatenate([record.ignore for record in records]).astype(bool)
    positives = np.bincount(truth.groups[~difficult] % len(classes), minlength=len(classes))

    pairs = found.pairs(truth, min_iou=min(thresholds))
    order = np.lexsort((pairs.second, -pairs.iou, pairs.first))
    best = order[np.unique(pairs.first[order], return_index=True)[1]]
    label, iou = np.zeros(len(found.groups), dtype=np.intp), np.zeros(len(found.groups))
    label[pairs.first[best]], iou[pairs.first[best]] = pairs.second[best], pairs.iou[best]

    rank = np.argsort(-np.concatenate([d.scores_or_ones() for d in detections]), kind="stable")
    result = {}
    for index in np.flatnonzero(positives):
        own = rank[found.groups[rank] % len(classes) == index]
        curves = (
            _curve(label[own], iou[own] > threshold, difficult, positives[index])
            for threshold in thresholds
        )
        result[classes[index]] = [AVERAGES[average](*curve) for curve in curves]
    return result


def _layer(images: Sequence[Record | Detections], classes: Sequence[str]) -> Layer:
    """All the boxes of all the images, in one group for each image and class."""
    indices = class_indices(classes)
    for name in {name for image in images for name in image.labels}:
        if name.casefold() not in indices:
            raise UserError(unknown_class(name, classes))
        indices[name] = indices[name.casefold()]
    if any(len(image.labels) != len(image.polygons) for image in images):
        raise UserError("every polygon needs a class name")
    groups = [n * len(classes) + indices[name] for n, i in enumerate(images) for name in i.labels]
    quads = np.concatenate([quadrilaterals(image.polygons) for image in images])
    return Layer(quads, np.array(groups, dtype=np.intp))


def _curve(
    label: np.ndarray, hit: np.ndarray, difficult: np.ndarray, positives: int
) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision after each ranked detection that counts."""
    true = np.zeros(len(hit), dtype=bool)
    true[np.flatnonzero(hit)[np.unique(label[hit], return_index=True)[1]]] = True
    so_far = np.cumsum(true[~(hit & difficult[label])])
    return so_far / positives, so_far / np.arange(1, len(so_far) + 1)


def _envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[::-1])[::-1]
