"""Average precision of oriented boxes, as DOTA's devkit computes it."""

from collections.abc import Sequence

import numpy as np
import shapely

from gwd_ssc.data.classes import class_indices, labels_of, unknown_class
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import Record, is_region
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.overlap import Layer
from gwd_ssc.geometry.polygons import quadrilaterals, regions
from gwd_ssc.scoring.rules.credit import Credit

_MOSTLY = 0.5


def voc07(recall: np.ndarray, precision: np.ndarray) -> float:
    # Not `linspace`: the devkit's levels include 0.30000000000000004, which 3 of 10 misses.
    reached = np.searchsorted(recall, np.arange(0, 1.1, 0.1))
    return float(np.append(_envelope(precision), 0)[reached].mean())


def voc12(recall: np.ndarray, precision: np.ndarray) -> float:
    return float(np.diff(recall, prepend=0) @ _envelope(precision))


AVERAGES = {"voc07": voc07, "voc12": voc12}


class Matches:
    """The label that each detection overlaps most, which is the same at any IoU threshold.

    The labels, and the detections, of all the images are numbered in one sequence.
    """

    def __init__(
        self,
        records: Sequence[Record],
        detections: Sequence[Detections],
        classes: Sequence[str],
        min_iou: float,
    ) -> None:
        truth, found = _layer(records, classes), _layer(detections, classes)
        self.difficult = np.concatenate([record.ignore for record in records]).astype(bool)
        self.scores = np.concatenate([image.scores_or_ones() for image in detections])
        self.rank = np.argsort(-self.scores, kind="stable")
        self.in_region = np.concatenate(list(map(_in_region, records, detections)))

        pairs = found.pairs(truth, min_iou=min_iou)
        order = np.lexsort((pairs.second, -pairs.iou, pairs.first))
        best = order[np.unique(pairs.first[order], return_index=True)[1]]
        self.label, self.iou = np.zeros(len(self.rank), dtype=np.intp), np.zeros(len(self.rank))
        self.label[pairs.first[best]] = pairs.second[best]
        self.iou[pairs.first[best]] = pairs.iou[best]

        positives = np.bincount(truth.groups[~self.difficult] % len(classes))
        kinds = found.groups[self.rank] % len(classes)
        self.by_class = {
            classes[index]: (positives[index], self.rank[kinds == index])
            for index in np.flatnonzero(positives).tolist()
        }

    def credit(self, threshold: float, min_score: float = -np.inf) -> Credit:
        """By falling score, a detection takes its label, be that difficult or taken.

        If the IoU is over the threshold, a difficult label makes it count as nothing and a free
        one makes it true. Any other detection is false, unless it is mostly in a don't-care region.
        """
        counted = self.scores >= min_score
        hits = self.rank[(counted & (self.iou > threshold))[self.rank]]
        difficult = self.difficult[self.label[hits]]
        counted[hits[difficult]] = False
        counted[self.in_region & (self.iou <= threshold)] = False
        hits = hits[~difficult]
        found, first = np.unique(self.label[hits], return_index=True)
        credit = Credit.none(~self.difficult, counted)
        credit.labels[found] = credit.detections[hits[first]] = 1
        return credit

    def curves(self, threshold: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Recall and precision after each detection, for each class with a label that counts."""
        credit = self.credit(threshold).detections
        return {name: curve(credit[own], count) for name, (count, own) in self.by_class.items()}


def curve(ranked_credit: np.ndarray, positives: int) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision after each detection that counts."""
    so_far = np.cumsum(ranked_credit[~np.isnan(ranked_credit)])
    return so_far / positives, so_far / np.arange(1, len(so_far) + 1)


def _layer(images: Sequence[Record | Detections], classes: Sequence[str]) -> Layer:
    """All the boxes of all the images, in one group for each image and class."""
    indices = class_indices(classes)
    for name in {name for image in images for name in image.labels}:
        if name.casefold() in indices:
            indices[name] = indices[name.casefold()]
        elif is_region(name, ignore=True) and _only_names_regions(name, images):
            indices[name] = 0  # As a difficult label, it adds nothing to any class.
        else:
            raise UserError(unknown_class(name, classes))
    if any(len(image.labels) != len(image.polygons) for image in images):
        raise UserError("every polygon needs a class name")
    groups = [n * len(classes) + indices[name] for n, i in enumerate(images) for name in i.labels]
    quads = np.concatenate([quadrilaterals(image.polygons) for image in images])
    return Layer(quads, np.array(groups, dtype=np.intp))


def _only_names_regions(name: str, images: Sequence[Record | Detections]) -> bool:
    records = [image for image in images if isinstance(image, Record)]
    return bool(records) and name not in labels_of(records)


def _in_region(record: Record, found: Detections) -> np.ndarray:
    """Whether each detection lies mostly in the image's don't-care regions."""
    ignored = np.flatnonzero(record.ignore).tolist()
    outlines = [record.polygons[i] for i in ignored if is_region(record.labels[i], ignore=True)]
    if not (outlines and len(found)):
        return np.zeros(len(found), dtype=bool)
    shapes = regions(found.polygons)
    inside = shapely.intersection(shapes, shapely.union_all(regions(outlines)))
    return shapely.area(inside) > _MOSTLY * shapely.area(shapes)


def _envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[::-1])[::-1]
