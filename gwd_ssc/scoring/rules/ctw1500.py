"""The protocol of CTW1500, which changed to that of ICDAR2015 with version 2 of the labels."""

import numpy as np

from gwd_ssc.scoring.rules import icdar2015
from gwd_ssc.scoring.rules.credit import Credit
from gwd_ssc.scoring.rules.text_image import TextImage, overlaps_that_count


def match(image: TextImage, threshold: float) -> Credit:
    """Each detection takes the line it overlaps most. Only the first to take a line is true."""
    if image.version == 2:
        return icdar2015.match(image, threshold)
    iou, credit = overlaps_that_count(image)
    for detection in np.flatnonzero(iou.max(axis=0, initial=0) > threshold):
        line = iou[:, detection].argmax()
        if not credit.labels[line]:
            credit.labels[line] = credit.detections[detection] = 1
    return credit
