"""Which class a detector takes each class for."""

from collections.abc import Mapping, Sequence

import numpy as np

from gwd_ssc.data.classes import class_indices
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import Record
from gwd_ssc.geometry.overlap import Layer
from gwd_ssc.geometry.polygons import quadrilaterals

_IOU = 0.5


def confusion_matrix(
    records: Sequence[Record],
    found: Sequence[Detections],
    classes: Sequence[str],
    thresholds: Mapping[str, float],
) -> np.ndarray:
    """Counts by labelled class and then by detected class. The last of each is the background.

    By falling score, a detection that reaches its class's threshold takes the free label of any
    class that it overlaps most. One that lies on an ignored label is not counted.
    """
    ids, background = class_indices(classes), len(classes)
    matrix = np.zeros((background + 1, background + 1), dtype=np.int64)
    for record, own in zip(records, found, strict=True):
        limits = [thresholds[classes[ids[name.casefold()]]] for name in own.labels]
        sure = own.take(np.flatnonzero(own.scores_or_ones() >= limits)).ranked()
        owners, is_excused = _owners(record, sure)
        for detection, name in enumerate(sure.labels):
            if detection in owners:
                matrix[ids[record.labels[owners[detection]].casefold()], ids[name.casefold()]] += 1
            elif not is_excused[detection]:
                matrix[background, ids[name.casefold()]] += 1
        for missed in set(np.flatnonzero(~record.ignore).tolist()) - set(owners.values()):
            matrix[ids[record.labels[missed].casefold()], background] += 1
    return matrix


def _owners(record: Record, ranked: Detections) -> tuple[dict[int, int], np.ndarray]:
    """The label that each matched detection takes, and which detections lie on an ignored one."""
    pairs = _layer_of(ranked).pairs(_layer_of(record), min_iou=_IOU)
    owners: dict[int, int] = {}
    taken: set[int] = set()
    is_excused = np.zeros(len(ranked), dtype=bool)
    for pair in np.lexsort((-pairs.iou, pairs.first)).tolist():
        detection, label = int(pairs.first[pair]), int(pairs.second[pair])
        if pairs.iou[pair] <= _IOU:
            continue
        if record.ignore[label]:
            is_excused[detection] = True
        elif detection not in owners and label not in taken:
            owners[detection] = label
            taken.add(label)
    return owners, is_excused


def _layer_of(image: Record | Detections) -> Layer:
    return Layer(quadrilaterals(image.polygons), np.zeros(len(image.polygons), np.intp))
