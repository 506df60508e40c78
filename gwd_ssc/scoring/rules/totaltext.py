"""DetEval as Total-Text's authors run it in Python, with its rounding and its asymmetries."""

import numpy as np
import shapely

from gwd_ssc.data.geometry import outlines
from gwd_ssc.scoring.rules.scene import Scene, Tally, alone, intersections, ratio

MIN_RECALL = 0.7  # Of a word's area.
MIN_PRECISION = 0.6  # Of a detection's area.
PARTIAL_CREDIT = 0.8


def match(scene: Scene) -> Tally:
    """One to one, then one word to many detections, then many words to one detection."""
    recall, precision = _coverage(scene)
    free_words, free_detections = (np.ones(count, dtype=bool) for count in recall.shape)

    # As officially, the detection that passes one test need not be the one that passes the other.
    by_recall, by_precision = alone(recall > MIN_RECALL), alone(precision > MIN_PRECISION)
    single = by_recall.any(axis=1) & by_precision.any(axis=1)
    free_words[single] = free_detections[by_recall[single].any(axis=0)] = False
    recalled = correct = float(single.sum())

    for word in np.flatnonzero(free_words & ((recall > 0).sum(axis=1) > 1)):
        pieces = free_detections & (precision[word] >= MIN_PRECISION)
        if recall[word, pieces].sum() >= MIN_RECALL:
            free_words[word] = free_detections[pieces] = False
            credit = PARTIAL_CREDIT if pieces.sum() > 1 else 1
            recalled += credit
            correct += credit * pieces.sum()

    for detection in np.flatnonzero(free_detections & ((precision > 0).sum(axis=0) > 1)):
        merged = free_words & (recall[:, detection] >= MIN_PRECISION)  # Not MIN_RECALL.
        lone = merged.sum() == 1
        if lone and recall[merged, detection].item() < MIN_RECALL:
            continue
        if precision[merged, detection].sum() >= MIN_PRECISION:
            free_words[merged] = False
            credit = 1 if lone else PARTIAL_CREDIT
            recalled += credit * merged.sum()
            correct += credit
    return Tally(recalled, len(free_words), correct, len(free_detections))


def _coverage(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The shares of each word and detection that the other covers, for those that count."""
    words, detections = outlines(scene.words), outlines(scene.detections)
    # Overlaps are of repaired outlines, but areas of raw ones.
    shared = intersections(shapely.buffer(words, 0), shapely.buffer(detections, 0))
    word_areas, detection_areas = shapely.area(words)[:, None], shapely.area(detections)
    set_aside = (shared[scene.dont_care] / (detection_areas + 1) > 0.5).any(axis=0)
    counted = np.ix_(~scene.dont_care, ~set_aside)
    recall, precision = ratio(shared, word_areas), ratio(shared, detection_areas)
    return recall[counted].round(2), precision[counted].round(2)
