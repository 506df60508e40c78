"""Non-maximum suppression of polygons, upright boxes and masks.

Each function takes its items from the best to the worst, and says which of them stay. An item goes
when its overlap with a better one that stays is strictly above the threshold.
"""

from collections.abc import Sequence

import numpy as np

from gwd_ssc.geometry.greedy import suppress
from gwd_ssc.geometry.masks import Patch
from gwd_ssc.geometry.overlap import Layer
from gwd_ssc.geometry.polygons import Polygons


def polygon_nms(polygons: Polygons, groups: np.ndarray, threshold: float) -> np.ndarray:
    """By IoU. Only polygons with the same number in `groups` compete."""
    layer = Layer(polygons, groups)

    def conflicts(better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        iou, _ = layer.overlaps(worse, better)
        return iou > threshold

    return suppress(layer.bounds, groups, conflicts)


def box_nms(boxes: np.ndarray, threshold: float) -> np.ndarray:
    """By the IoU of (N, 4) upright boxes."""
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    return polygon_nms(corners, np.zeros(len(boxes)), threshold)


def patch_nms(patches: Sequence[Patch], threshold: float, over: str = "smaller") -> np.ndarray:
    """By the shared pixels, over those of the 'smaller' mask (Eq. 9) or of the 'union'."""
    areas = [int(np.count_nonzero(patch.pixels)) for patch in patches]
    bounds = [patch.bounds for patch in patches]

    def overlap(first: int, second: int) -> float:
        left, top = map(max, bounds[first][:2], bounds[second][:2])
        right, bottom = map(min, bounds[first][2:], bounds[second][2:])
        window = left, top, right, bottom
        both = patches[first].within(*window) & patches[second].within(*window)
        shared = int(np.count_nonzero(both))
        if over == "smaller":
            return shared / max(min(areas[first], areas[second]), 1)
        return shared / max(areas[first] + areas[second] - shared, 1)

    def conflicts(better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        return np.array(list(map(overlap, better.tolist(), worse.tolist()))) > threshold

    return suppress(np.reshape(bounds, (-1, 4)), np.zeros(len(patches)), conflicts, few_pairs=0)
