"""The protocol of CTW1500, which changed to that of ICDAR2015 with version 2 of the labels."""

import numpy as np

from gwd_ssc.scoring.rules import icdar2015
from gwd_ssc.scoring.rules.scene import Scene, Tally, overlaps_that_count


def match(scene: Scene, threshold: float) -> Tally:
    """Each detection takes the line it overlaps most. Only the first to take a line is true."""
    if scene.version == 2:
        return icdar2015.match(scene, threshold)
    iou = overlaps_that_count(scene)
    hits = iou[:, iou.max(axis=0, initial=0) > threshold]
    true = len(np.unique(hits.argmax(axis=0))) if hits.size else 0
    return Tally(true, iou.shape[0], true, iou.shape[1])
