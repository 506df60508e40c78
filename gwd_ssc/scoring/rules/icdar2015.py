"""The IoU protocol of ICDAR2015, which MLT, ArT and version 2 of CTW1500 also use."""

import numpy as np

from gwd_ssc.scoring.rules.credit import Credit
from gwd_ssc.scoring.rules.text_image import TextImage, overlaps_that_count


def match(image: TextImage, threshold: float) -> Credit:
    """Each word, in order, takes the first free detection with an IoU over `threshold`."""
    iou, credit = overlaps_that_count(image)
    for word, detection in np.argwhere(iou > threshold).tolist():
        if not (credit.labels[word] or credit.detections[detection]):
            credit.labels[word] = credit.detections[detection] = 1
    return credit
