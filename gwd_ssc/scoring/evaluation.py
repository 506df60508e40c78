"""Scoring detections under a benchmark's protocol."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gwd_ssc.data.classes import classes_in
from gwd_ssc.data.records import Record
from gwd_ssc.errors import UserError
from gwd_ssc.scoring.detections import Detections, validate
from gwd_ssc.scoring.protocols import Protocol, protocol_named
from gwd_ssc.scoring.rules import voc
from gwd_ssc.scoring.rules.scene import Scene

COCO_RANGE = "50:95"


def score(
    protocol: str,
    records: Sequence[Record],
    detections: Mapping[str, Detections],
    classes: Sequence[str] | None = None,
    *,
    ap: str | None = None,
    iou: float | str | None = None,
    matching: str | None = None,
) -> dict[str, Any]:
    """Score detections as the benchmark's own program does, unless an option says otherwise.

    Args:
        protocol: A key of `PROTOCOLS`. For your own data, 'dota' takes any classes, and 'art' is
            plain polygon IoU.
        records: The labels of whole images.
        detections: By image id. An image that is left out has none.
        classes: Every class that may occur, in the order to report. By default, those that do.
        ap: 'voc07' (11 points) or 'voc12' (the whole curve).
        iou: The threshold, 0.5 by default; or '50:95', the mean AP over 0.5, 0.55, ..., 0.95.
        matching: 'iou' or 'deteval', for text.

    Returns:
        `metric`, which says what was measured, and fractions: `mAP` and `AP` by class (with
        `AP50`, `AP75` and `AP50:95` for '50:95'), or `precision`, `recall` and `hmean`. A class
        with no label that counts has no AP, and is not part of the mean.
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
        return _score_objects(records, found, classes, (ap or "voc07").lower(), _thresholds(iou))
    if ap is not None or iou == COCO_RANGE:
        raise UserError(f"{protocol} is scored by precision and recall, so it has no AP")
    return _score_text(chosen, records, found, (matching or chosen.matching).lower(), iou)


def _score_objects(
    records: Sequence[Record],
    found: Sequence[Detections],
    classes: Sequence[str] | None,
    ap: str,
    thresholds: list[float],
) -> dict[str, Any]:
    if ap not in voc.AVERAGES:
        raise UserError(f"ap should be {' or '.join(voc.AVERAGES)}, not {ap!r}")
    if all(record.ignore.all() for record in records):
        raise UserError("the labels hold no object that counts, so there is no AP")
    classes = classes or classes_in(
        n for images in (records, found) for i in images for n in i.labels
    )
    by_class = voc.average_precisions(records, found, classes, thresholds, ap)
    means = np.mean(list(by_class.values()), axis=0).tolist()
    mean, several = float(np.mean(means)), len(thresholds) > 1
    return {
        "metric": f"{ap.upper()} AP at IoU {'0.50:0.95' if several else thresholds[0]}",
        "mAP": mean,
        **({"AP50": means[0], "AP75": means[5], "AP50:95": mean} if several else {}),
        "AP": {name: float(np.mean(values)) for name, values in by_class.items()},
    }


def _score_text(
    protocol: Protocol,
    records: Sequence[Record],
    found: Sequence[Detections],
    matching: str,
    iou: float | str | None,
) -> dict[str, Any]:
    scenes = map(Scene.of, records, found)
    if matching == "iou":
        (threshold,) = _thresholds(iou)
        metric, tallies = f"IoU {threshold}", [protocol.by_iou(s, threshold) for s in scenes]
    elif matching != "deteval":
        raise UserError(f"matching should be iou or deteval, not {matching!r}")
    elif iou is not None:
        raise UserError("DetEval has no IoU threshold; choose the matching 'iou' to set one")
    else:
        metric, tallies = "DetEval", [protocol.by_deteval(scene) for scene in scenes]
    recalled, words, correct, detections = np.sum(tallies, axis=0).tolist()
    precision, recall = correct / max(detections, 1), recalled / max(words, 1)
    hmean = 2 * precision * recall / (precision + recall or 1)
    return {"metric": metric, "precision": precision, "recall": recall, "hmean": hmean}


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
