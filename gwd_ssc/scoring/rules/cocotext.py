"""The protocol of COCO-Text's toolbox, in which illegible words count like any other."""

import numpy as np

from gwd_ssc.scoring.rules.credit import Credit
from gwd_ssc.scoring.rules.text_image import TextImage, ratio


def match(image: TextImage, threshold: float) -> Credit:
    """Each word, in order, takes its best free detection, if the IoU is at least `threshold`."""
    shared, words, detections = image.areas()
    iou = ratio(shared, words + detections - shared)
    credit = Credit(*map(np.zeros, iou.shape))
    for word, row in enumerate(iou):
        if row.max(initial=0) >= threshold:
            best = row.argmax()
            iou[:, best] = 0
            credit.labels[word] = credit.detections[best] = 1
    return credit
