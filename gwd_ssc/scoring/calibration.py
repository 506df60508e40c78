"""Choosing a model's thresholds on validation images: those at which F1 is highest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import Record
from gwd_ssc.geometry.polygons import regions
from gwd_ssc.scoring.evaluation import COCO_RANGE, Evaluation, evaluate
from gwd_ssc.scoring.protocols import protocol_named
from gwd_ssc.scoring.rules import voc
from gwd_ssc.scoring.rules.text_image import intersections, ratio
from gwd_ssc.scoring.submitting import as_submitted

# What a text model lets through while its thresholds are being chosen.
LOWEST_TEXT_SCORE, LOOSEST_OVERLAP = 0.2, 0.7
_OVERLAPS = (0.5, 0.3, 0.15, LOOSEST_OVERLAP)  # The first of equals is taken.
# A class with fewer validation objects takes the threshold of all classes together.
_ENOUGH_OBJECTS = 15
# F1 is flat near its peak, so the threshold is the middle of those that come this close.
_NEAR_THE_PEAK = 0.99


class Calibration(NamedTuple):
    """`quality` ranks the models of one run. A threshold that was not chosen is None.

    Attributes:
        class_scores: by class, the lowest score that prediction keeps.
        score, overlap: τc and τn, where the protocol is one for text.
    """

    quality: float
    class_scores: Mapping[str, float] | None = None
    score: float | None = None
    overlap: float | None = None


def calibrate(
    protocol: str,
    records: Sequence[Record],
    found: dict[str, Detections],
    classes: Sequence[str],
    wanted: Collection[str],
) -> tuple[Calibration, dict[str, Detections]]:
    """Also gives the detections that the protocol should score: for AP, all of them.

    Args:
        wanted: which of 'class_scores', 'score' and 'overlap' to choose.
    """
    if protocol_named(protocol).matching is None:
        # Eleven points at one IoU move in steps, and cannot tell close models apart.
        finely = evaluate(protocol, records, found, classes, ap="voc12", iou=COCO_RANGE)
        scores = class_thresholds(finely, classes) if "class_scores" in wanted else None
        return Calibration(finely.result["mAP"], scores), found
    overlaps = _OVERLAPS if "overlap" in wanted else [None]
    trials = [_text_trial(protocol, records, found, classes, wanted, one) for one in overlaps]
    return max(trials, key=lambda trial: trial[0].quality)


def class_thresholds(evaluation: Evaluation, classes: Sequence[str]) -> dict[str, float] | None:
    """None if nothing was found, so that a model which has learnt little hides nothing."""
    matches: voc.Matches = evaluation.matches  # type: ignore[attr-defined]
    credit = matches.credit(0.5).detections
    objects = int(np.count_nonzero(~matches.difficult))
    common = best_threshold(matches.scores, credit, objects)
    if common is None:
        return None
    chosen = dict.fromkeys(classes, common)
    for name, (count, own) in matches.by_class.items():
        if count >= _ENOUGH_OBJECTS:
            chosen[name] = best_threshold(matches.scores[own], credit[own], count) or common
    return chosen


def best_threshold(scores: np.ndarray, credit: np.ndarray, objects: int) -> float | None:
    """`credit` is each detection's, as in `Credit`. None if no detection is true."""
    if not np.nansum(credit):
        return None
    order = np.argsort(-scores, kind="stable")
    order = order[~np.isnan(credit[order])]
    ranked, true_so_far = scores[order], np.append(0, np.cumsum(credit[order]))
    thresholds = np.arange(1, 200) / 200
    kept = np.searchsorted(-ranked, -thresholds, side="right")
    f1 = 2 * true_so_far[kept] / (kept + objects)
    # No threshold under the lowest score was really tried.
    f1[thresholds < ranked[-1] - 1 / 200] = 0
    good = thresholds[f1 >= _NEAR_THE_PEAK * f1.max()]
    return float(good[len(good) // 2])


def _text_trial(
    protocol: str,
    records: Sequence[Record],
    found: dict[str, Detections],
    classes: Sequence[str],
    wanted: Collection[str],
    overlap: float | None,
) -> tuple[Calibration, dict[str, Detections]]:
    found = {image: own.ranked() for image, own in found.items()}
    if overlap is not None:
        found = {image: _suppressed(own, overlap) for image, own in found.items()}
    # Some submissions have no place for scores.
    submitted = as_submitted(protocol, found)
    found = {image: replace(own, scores=found[image].scores) for image, own in submitted.items()}
    threshold = None
    if "score" in wanted or "class_scores" in wanted:
        threshold = _text_threshold(evaluate(protocol, records, found))
    if threshold is not None:
        found = {image: _from_score(own, threshold) for image, own in found.items()}
    quality = evaluate(protocol, records, found).result["hmean"]
    if "class_scores" in wanted and threshold is not None:  # An oriented detector of text.
        return Calibration(quality, dict.fromkeys(classes, threshold), threshold), found
    return Calibration(quality, score=threshold, overlap=overlap), found


def _text_threshold(evaluation: Evaluation) -> float | None:
    _, credits = evaluation.credits()
    scores = np.concatenate([image.scores_or_ones() for image in evaluation.found])
    texts = sum(np.count_nonzero(~np.isnan(credit.labels)) for credit in credits)
    return best_threshold(scores, np.concatenate([one.detections for one in credits]), int(texts))


def _from_score(found: Detections, threshold: float) -> Detections:
    return found.take(np.flatnonzero(found.scores_or_ones() >= threshold))


def _suppressed(ranked: Detections, overlap: float) -> Detections:
    """Mask NMS again, on the outlines that a looser one has left."""
    shapes = regions(ranked.polygons)
    areas = shapely.area(shapes)
    conflicts = ratio(intersections(shapes, shapes), np.minimum.outer(areas, areas)) > overlap
    kept: list[int] = []
    for index in range(len(ranked)):
        if not conflicts[index, kept].any():
            kept.append(index)
    return ranked.take(kept)
