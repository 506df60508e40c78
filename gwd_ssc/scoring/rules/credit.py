"""What every rule returns."""

from typing import NamedTuple

import numpy as np


class Credit(NamedTuple):
    """What each label adds to recall, and each detection to precision.

    1 is found or true, 0 is missed or false, and NaN does not count. DetEval gives 0.8 too.
    """

    labels: np.ndarray
    detections: np.ndarray

    @classmethod
    def none(cls, labels_count: np.ndarray, detections_count: np.ndarray) -> "Credit":
        """Before any match, given which labels and detections count."""
        return cls(np.where(labels_count, 0, np.nan), np.where(detections_count, 0, np.nan))

    def totals(self) -> list[float]:
        """The numerator and denominator of recall, then of precision."""
        counted = (side[~np.isnan(side)] for side in self)
        return [total for side in counted for total in (side.sum(), len(side))]
