"""DetEval as Total-Text's authors run it in Python, with its rounding and its asymmetries."""

import numpy as np
import shapely

from gwd_ssc.geometry.polygons import outlines
from gwd_ssc.scoring.rules.credit import Credit
from gwd_ssc.scoring.rules.text_image import TextImage, alone, intersections, ratio

MIN_RECALL = 0.7  # Of a word's area.
MIN_PRECISION = 0.6  # Of a detection's area.
PARTIAL_CREDIT = 0.8


def match(image: TextImage) -> Credit:
    """One to one, then one word to many detections, then many words to one detection."""
    recall, precision, credit = _coverage(image)
    recalled, correct = credit  # What is at 0 is still free.

    # As officially, the detection that passes one test need not be the one that passes the other.
    by_recall, by_precision = alone(recall > MIN_RECALL), alone(precision > MIN_PRECISION)
    single = by_recall.any(axis=1) & by_precision.any(axis=1)
    recalled[single] = correct[by_recall[single].any(axis=0)] = 1

    for word in np.flatnonzero((recalled == 0) & ((recall > 0).sum(axis=1) > 1)):
        pieces = (correct == 0) & (precision[word] >= MIN_PRECISION)
        if recall[word, pieces].sum() >= MIN_RECALL:
            recalled[word] = correct[pieces] = PARTIAL_CREDIT if pieces.sum() > 1 else 1

    for detection in np.flatnonzero((correct == 0) & ((precision > 0).sum(axis=0) > 1)):
        merged = (recalled == 0) & (recall[:, detection] >= MIN_PRECISION)  # Not MIN_RECALL.
        lone = merged.sum() == 1
        if lone and recall[merged, detection].item() < MIN_RECALL:
            continue
        if precision[merged, detection].sum() >= MIN_PRECISION:
            recalled[merged] = correct[detection] = 1 if lone else PARTIAL_CREDIT
    return credit


def _coverage(image: TextImage) -> tuple[np.ndarray, np.ndarray, Credit]:
    """The shares of each word and detection that the other covers; 0 unless both count."""
    words, detections = outlines(image.words), outlines(image.detections)
    # Overlaps are of repaired outlines, but areas of raw ones.
    shared = intersections(shapely.buffer(words, 0), shapely.buffer(detections, 0))
    word_areas, detection_areas = shapely.area(words)[:, None], shapely.area(detections)
    set_aside = (shared[image.dont_care] / (detection_areas + 1) > 0.5).any(axis=0)
    shared *= np.outer(~image.dont_care, ~set_aside)
    recall, precision = ratio(shared, word_areas), ratio(shared, detection_areas)
    return recall.round(2), precision.round(2), Credit.none(~image.dont_care, ~set_aside)
