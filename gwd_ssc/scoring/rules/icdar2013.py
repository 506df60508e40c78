"""DetEval as ICDAR2013 runs it, which gives credit for words that are split or merged."""

import numpy as np

from gwd_ssc.geometry.polygons import Polygons, bounds
from gwd_ssc.scoring.rules.credit import Credit
from gwd_ssc.scoring.rules.text_image import TextImage, alone, ratio

MIN_RECALL = 0.8  # Of a word's area.
MIN_PRECISION = 0.4  # Of a detection's area.
SPLIT_CREDIT = 0.8


def match_boxes(image: TextImage) -> Credit:
    """For upright boxes that include both their ends."""
    return match(TextImage(_widened(image.words), image.dont_care, _widened(image.detections)))


def match(image: TextImage) -> Credit:
    """One to one, then one word to many detections, then many words to one detection."""
    shared, word_areas, detection_areas = image.areas()
    recall, precision = ratio(shared, word_areas), ratio(shared, detection_areas)
    words = ~image.dont_care
    detections = ~(precision[image.dont_care] > MIN_PRECISION).any(axis=0)
    touching = (recall > 0) & words[:, None] & detections

    # The official program also tests that the centres are close, which overlap implies.
    enough = (recall >= MIN_RECALL) & (precision >= MIN_PRECISION)
    single = alone(enough) & alone(touching)
    credit = recalled, correct = Credit.none(words, detections)  # What is at 0 is still free.
    recalled[single.any(axis=1)] = correct[single.any(axis=0)] = 1

    for word in np.flatnonzero((recalled == 0) & (touching.sum(axis=1) > 1)):
        pieces = (correct == 0) & (precision[word] >= MIN_PRECISION)
        if round(recall[word, pieces].sum(), 4) >= MIN_RECALL:
            recalled[word] = correct[pieces] = SPLIT_CREDIT if pieces.sum() > 1 else 1

    for detection in np.flatnonzero((correct == 0) & (touching.sum(axis=0) > 1)):
        merged = (recalled == 0) & (recall[:, detection] >= MIN_RECALL)
        if round(precision[merged, detection].sum(), 4) >= MIN_PRECISION:
            recalled[merged] = correct[detection] = 1
    return credit


def _widened(polygons: Polygons) -> np.ndarray:
    boxes = bounds(polygons) + np.array([0, 0, 1, 1])
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
