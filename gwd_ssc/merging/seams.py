"""Detections that a tile's edge may have cut short."""

from dataclasses import replace

import numpy as np
import shapely

from gwd_ssc.data.detections import Detections
from gwd_ssc.geometry.polygons import bounds, rectangles, regions

# A piece may stop short of the edge that cut it: by these pixels, and this share of its extent.
_MARGIN, _MARGIN_SHARE = 2, 0.1
_AGREEMENT = 0.5
PART_OF = 0.4  # Under a half, which is all that a cut-off corner fills of its box.
CUT_DISCOUNT = 0.5  # A piece gives way to a fuller view with this share of its score.


def are_cut(found: Detections, frames: np.ndarray) -> np.ndarray:
    """Which detections reach a seam of their own tile. `frames` are (N, 4) seams."""
    boxes = bounds(found.polygons)
    margins = _MARGIN + _MARGIN_SHARE * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    return ((boxes - frames) * (1, 1, -1, -1) < margins).any(axis=1)


def join_pieces(pieces: Detections, frames: np.ndarray) -> Detections:
    """Unite the cut detections that agree where their tiles overlap, under the best one's score.

    An object longer than the overlap is whole in no tile. Rotated boxes stay rotated boxes.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import, and scoring seldom needs it.

    windows = shapely.box(*frames.T)
    shapes = shapely.intersection(regions(pieces.polygons), windows)
    scores, areas = pieces.scores_or_ones(), shapely.area(shapes)
    labels, size_rank = np.array(pieces.labels or [""] * len(pieces)), areas.argsort().argsort()
    small, large = shapely.STRtree(shapes).query(shapes)
    possible = (size_rank[small] < size_rank[large]) & (labels[small] == labels[large])
    possible &= (frames[small] != frames[large]).any(axis=1)
    small, large = small[possible], large[possible]

    def common(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return shapely.area(shapely.intersection(first, second))

    shared, in_view = common(shapes[small], shapes[large]), common(shapes[small], windows[large])
    agree = shared > _AGREEMENT * (in_view + common(shapes[large], windows[small]) - shared)
    # The other tile saw all that this piece shows, and more of the object around it.
    redundant = (in_view > 0.99 * areas[small]) & (shared > PART_OF * areas[small])
    redundant &= scores[large] > CUT_DISCOUNT * scores[small]
    linked = agree | redundant
    links = coo_array((linked[linked], (small[linked], large[linked])), shape=(len(pieces),) * 2)
    objects = csgraph.connected_components(links, directed=False)[1]
    useful = ~np.isin(np.arange(len(pieces)), small[redundant])

    order = np.lexsort((-scores, objects))
    groups = np.split(order, np.flatnonzero(np.diff(objects[order])) + 1)
    are_boxes = isinstance(pieces.polygons, np.ndarray) and pieces.polygons.shape[1] == 4
    polygons = [
        _outline(shapes[parts], are_boxes) if len(parts) > 1 else pieces.polygons[parts[0]]
        for parts in (group[useful[group]] for group in groups)
    ]
    best = pieces.take([group[0] for group in groups])
    return replace(best, polygons=np.array(polygons) if are_boxes else polygons)


def _outline(shapes: np.ndarray, as_box: bool) -> np.ndarray:
    if as_box:
        return rectangles([shapely.get_coordinates(shapes)])[0]
    largest = max(shapely.get_parts(shapely.union_all(shapes)), key=shapely.area)
    return shapely.get_coordinates(largest.exterior)[:-1]
