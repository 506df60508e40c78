"""The IoU protocol of ICDAR2015, which MLT, ArT and version 2 of CTW1500 also use."""

import numpy as np

from gwd_ssc.scoring.rules.scene import Scene, Tally, overlaps_that_count


def match(scene: Scene, threshold: float) -> Tally:
    """Each word, in order, takes the first free detection with an IoU over `threshold`."""
    iou = overlaps_that_count(scene)
    words, detections = set(), set()
    for word, detection in np.argwhere(iou > threshold).tolist():
        if word not in words and detection not in detections:
            words.add(word)
            detections.add(detection)
    return Tally(len(words), iou.shape[0], len(words), iou.shape[1])
