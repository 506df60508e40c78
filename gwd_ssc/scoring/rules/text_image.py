"""What the text protocols start from."""

from typing import NamedTuple

import numpy as np
import shapely

from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import Record
from gwd_ssc.geometry.polygons import Polygons, regions
from gwd_ssc.scoring.rules.credit import Credit


class TextImage(NamedTuple):
    """The words (rows) and ranked detections (columns) of one image."""

    words: Polygons
    dont_care: np.ndarray
    detections: Polygons
    version: int | None = None

    @classmethod
    def of(cls, record: Record, ranked: Detections) -> "TextImage":
        words = record.polygons if record.boxes is None else record.boxes
        dont_care = np.asarray(record.ignore, dtype=bool)
        return cls(words, dont_care, ranked.polygons, record.version)

    def areas(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of each intersection (W, D), word (W, 1) and detection (D,)."""
        words, detections = regions(self.words), regions(self.detections)
        shared = intersections(words, detections)
        return shared, shapely.area(words)[:, None], shapely.area(detections)


def intersections(words: np.ndarray, detections: np.ndarray) -> np.ndarray:
    """The (W, D) areas that two arrays of valid shapely geometries share."""
    shared = np.zeros((len(words), len(detections)))
    rows, columns = shapely.STRtree(detections).query(words)
    shared[rows, columns] = shapely.area(shapely.intersection(words[rows], detections[columns]))
    return shared


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, or 0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)


def alone(pairs: np.ndarray) -> np.ndarray:
    """The pairs that are the only one in their row and in their column."""
    return pairs & (pairs.sum(axis=1, keepdims=True) == 1) & (pairs.sum(axis=0) == 1)


def overlaps_that_count(image: TextImage) -> tuple[np.ndarray, Credit]:
    """The IoU matrix, with 0 for don't-care regions and the detections over half in one."""
    shared, words, detections = image.areas()
    counted = ratio(shared[image.dont_care], detections).max(axis=0, initial=0) <= 0.5
    iou = ratio(shared, words + detections - shared) * np.outer(~image.dont_care, counted)
    return iou, Credit.none(~image.dont_care, counted)
