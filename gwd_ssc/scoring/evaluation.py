"""Scoring detections, in memory or in files, under a benchmark's protocol."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gwd_ssc.data.classes import classes_in
from gwd_ssc.data.records import Record
from gwd_ssc.scoring.detections import Detections, validate
from gwd_ssc.scoring.protocols import protocol_named
from gwd_ssc.scoring.rules import icdar2015, voc
from gwd_ssc.scoring.rules.scene import Scene


def score(
    protocol: str,
    records: Sequence[Record],
    detections: Mapping[str, Detections],
    classes: Sequence[str] | None = None,
    *,
    ap: str = "voc07",
    iou: float = 0.5,
) -> dict[str, Any]:
    validate(detections)
    found = [detections.get(record.id, Detections()) for record in records]
    if protocol_named(protocol).text:
        scenes = (Scene(r.polygons, r.ignore, d.ranked().polygons) for r, d in zip(records, found))
        recalled, words, correct, count = np.sum([icdar2015.match(s, iou) for s in scenes], axis=0)
        p, r = float(correct / max(count, 1)), float(recalled / max(words, 1))
        return {"precision": p, "recall": r, "hmean": 2 * p * r / (p + r or 1)}
    classes = classes or classes_in(n for image in [*records, *found] for n in image.labels)
    aps = {k: v[0] for k, v in voc.average_precisions(records, found, classes, [iou], ap).items()}
    return {"mAP": float(np.mean(list(aps.values()))), "AP": aps}
