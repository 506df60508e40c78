"""Scoring detections under a benchmark's protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gwd_ssc.data.classes import classes_in, labels_of
from gwd_ssc.data.detections import Detections, validate
from gwd_ssc.data.records import TEXT, Record
from gwd_ssc.errors import UserError
from gwd_ssc.scoring.protocols import protocol_named
from gwd_ssc.scoring.rules import voc
from gwd_ssc.scoring.rules.credit import Credit
from gwd_ssc.scoring.rules.text_image import TextImage

COCO_RANGE = "50:95"
_TEXT_CURVE_POINTS = 20

Curve = tuple[np.ndarray, np.ndarray]  # Recall and precision, as the score threshold falls.


class Evaluation(ABC):
    """A score, with the matches behind it. For '50:95', those are the matches at 0.5.

    Attributes:
        found: The detections of each of `records`, in the order of their credit.
        result: What `score` returns.
    """

    records: Sequence[Record]
    found: Sequence[Detections]
    result: dict[str, Any]
    classes: Sequence[str] = (TEXT,)

    @abstractmethod
    def credits(self) -> tuple[float, list[Credit]]:
        """A confidence threshold, and each image's credit for the detections that reach it.

        Text is scored on every detection. AP has no threshold, so it is that of the best F1.
        """

    @abstractmethod
    def curves(self) -> dict[str, Curve]:
        """By class."""


def score(
    protocol: str,
    records: Sequence[Record],
    detections: Mapping[str, Detections],
    classes: Sequence[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score detections as the benchmark's own program does. The arguments are `evaluate`'s.

    Returns:
        `metric`, which says what was measured, and fractions: `mAP` and `AP` by class (with
        `AP50`, `AP75` and `AP50:95` for '50:95'), or `precision`, `recall` and `hmean`. A class
        with no label that counts has no AP, and is not part of the mean.
    """
    return evaluate(protocol, records, detections, classes, **options).result


def evaluate(
    protocol: str,
    records: Sequence[Record],
    detections: Mapping[str, Detections],
    classes: Sequence[str] | None = None,
    *,
    ap: str | None = None,
    iou: float | str | None = None,
    matching: str | None = None,
) -> Evaluation:
    """Match detections as the benchmark's own program does, unless an option says otherwise.

    Args:
        protocol: A key of `PROTOCOLS`. For your own data, 'dota' takes any classes, and 'art' is
            plain polygon IoU.
        records: The labels of whole images.
        detections: By image id. An image that is left out has none.
        classes: Every class that may occur, in the order to report. By default, those that do.
        ap: 'voc07' (11 points) or 'voc12' (the whole curve).
        iou: The threshold, 0.5 by default; or '50:95', the mean AP over 0.5, 0.55, ..., 0.95.
        matching: 'iou' or 'deteval', for text.
    """
    chosen = protocol_named(protocol)
    validate(detections)
    if unknown := detections.keys() - {record.id for record in records}:
        raise UserError(f"there are detections for the unknown image {min(unknown)!r}")
    if not records:
        raise UserError("there are no labelled images to score against")
    found = [detections.get(record.id, Detections()) for record in records]
    if chosen.matching is None:
        if matching is not None:
            raise UserError(f"matching applies to text, but {protocol} is scored by AP")
        return _Objects(records, found, classes, (ap or "voc07").lower(), _thresholds(iou))
    if ap is not None or iou == COCO_RANGE:
        raise UserError(f"{protocol} is scored by precision and recall, so it has no AP")
    matching = (matching or chosen.matching).lower()
    if matching == "iou":
        (threshold,) = _thresholds(iou)
        return _Text(records, found, f"IoU {threshold}", lambda s: chosen.by_iou(s, threshold))
    if matching != "deteval":
        raise UserError(f"matching should be iou or deteval, not {matching!r}")
    if iou is not None:
        raise UserError("DetEval has no IoU threshold; choose the matching 'iou' to set one")
    return _Text(records, found, "DetEval", chosen.by_deteval)


class _Objects(Evaluation):
    def __init__(
        self,
        records: Sequence[Record],
        found: Sequence[Detections],
        classes: Sequence[str] | None,
        ap: str,
        thresholds: list[float],
    ) -> None:
        if ap not in voc.AVERAGES:
            raise UserError(f"ap should be {' or '.join(voc.AVERAGES)}, not {ap!r}")
        if all(record.ignore.all() for record in records):
            raise UserError("the labels hold no object that counts, so there is no AP")
        if not classes:
            detected = [name for image in found for name in image.labels]
            classes = classes_in(labels_of(records) + detected)
        self.records, self.found, self.iou = records, found, thresholds[0]
        self.classes = classes
        self.matches = voc.Matches(records, found, classes, self.iou)
        curves = (self.matches.curves(threshold).values() for threshold in thresholds)
        table = np.array([[voc.AVERAGES[ap](*curve) for curve in row] for row in curves])
        means = table.mean(axis=1).tolist()
        mean, several = float(np.mean(means)), len(thresholds) > 1
        self.result = {
            "metric": f"{ap.upper()} AP at IoU {'0.50:0.95' if several else self.iou}",
            "mAP": mean,
            **({"AP50": means[0], "AP75": means[5], "AP50:95": mean} if several else {}),
            "AP": dict(zip(self.matches.by_class, table.mean(axis=0).tolist(), strict=True)),
        }

    def curves(self) -> dict[str, Curve]:
        return self.matches.curves(self.iou)

    def credits(self) -> tuple[float, list[Credit]]:
        min_score = self._best_threshold()
        labels, detections = self.matches.credit(self.iou, min_score)
        labels_of = np.split(labels, np.cumsum([len(record.labels) for record in self.records]))
        detections_of = np.split(detections, np.cumsum(list(map(len, self.found))))
        return min_score, list(map(Credit, labels_of[:-1], detections_of))

    def _best_threshold(self) -> float:
        matches = self.matches
        ranked = matches.credit(self.iou).detections[matches.rank]
        scores = matches.scores[matches.rank][~np.isnan(ranked)]
        f1 = _hmean(*voc.curve(ranked, int(np.count_nonzero(~matches.difficult))))
        f1[:-1][scores[:-1] == scores[1:]] = -1  # No threshold parts equal scores.
        return float(scores[f1.argmax()]) if len(scores) else -np.inf


class _Text(Evaluation):
    def __init__(
        self,
        records: Sequence[Record],
        found: Sequence[Detections],
        metric: str,
        match: Callable[[TextImage], Credit],
    ) -> None:
        self.records, self.found, self.match = records, [image.ranked() for image in found], match
        self.images = list(map(TextImage.of, records, self.found))
        self.credit = list(map(match, self.images))
        recall, precision = map(float, _shares(np.sum([c.totals() for c in self.credit], axis=0)))
        hmean = float(_hmean(recall, precision))
        self.result = {"metric": metric, "precision": precision, "recall": recall, "hmean": hmean}

    def credits(self) -> tuple[float, list[Credit]]:
        return -np.inf, self.credit

    def curves(self) -> dict[str, Curve]:
        """Matched afresh at each threshold: under DetEval, a detection can undo a better one."""
        scores = [image.scores_or_ones() for image in self.found]
        ranked = np.sort(np.concatenate(scores))
        thresholds = np.unique(ranked[:: len(ranked) // _TEXT_CURVE_POINTS + 1])[::-1]
        totals = np.zeros((len(thresholds), 4))
        for image, own in zip(self.images, scores, strict=True):
            counts = (own >= thresholds[:, None]).sum(axis=1)
            for count in set(counts.tolist()):
                best = image._replace(detections=image.detections[:count])
                totals[counts == count] += self.match(best).totals()
        return {TEXT: _shares(totals.T)}


def _shares(totals: np.ndarray) -> Curve:
    recalled, labels, correct, detections = totals
    return recalled / np.maximum(labels, 1), correct / np.maximum(detections, 1)


def _hmean(recall: np.ndarray | float, precision: np.ndarray | float) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)


def _thresholds(iou: float | str | None) -> list[float]:
    if iou == COCO_RANGE:
        return [percent / 100 for percent in range(50, 100, 5)]
    try:
        threshold = 0.5 if iou is None else float(iou)
    except (TypeError, ValueError):
        threshold = np.nan
    if not 0 < threshold < 1:
        raise UserError(f"iou should be between 0 and 1, or {COCO_RANGE!r}, not {iou!r}")
    return [threshold]
