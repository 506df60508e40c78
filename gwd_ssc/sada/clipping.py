"""What a crop keeps of each text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from gwd_ssc.geometry.polygons import regions
from gwd_ssc.geometry.scales import Size

# Cut text is a sliver with less than this share of its area, or this many scaled pixels across.
MIN_VISIBLE, MIN_SIDE = 0.3, 4.0


class Clipped(NamedTuple):
    """A text in a crop's pixels. `number` is its position among the image's texts."""

    number: int
    pieces: list[np.ndarray]
    sliver: bool


def clip_texts(
    texts: Sequence[Sequence[np.ndarray]], image_size: Size, matrix: np.ndarray, crop_size: Size
) -> list[Clipped]:
    """The texts that reach into a crop, to whose pixels the (2, 3) `matrix` maps the image.

    A text is one or more (K, 2) polygons in original pixels. A cut can leave several pieces.
    """

    def in_crop(points: np.ndarray) -> np.ndarray:
        return points @ matrix[:, :2].T + matrix[:, 2]

    clipped = []
    for number, text in enumerate(texts):
        pieces = list(map(in_crop, text))
        points = np.concatenate(pieces)
        first, last = points.min(axis=0), points.max(axis=0)
        if (last <= 0).any() or (first >= crop_size).any():
            continue
        if (first >= 0).all() and (last <= crop_size).all():
            clipped.append(Clipped(number, pieces, sliver=False))
            continue
        # What lies beyond the image was never visible, so it does not count as cut off.
        image = shapely.transform(shapely.box(0, 0, *image_size), in_crop)
        whole = shapely.union_all(regions(pieces)) & image
        kept = whole & shapely.box(0, 0, *crop_size)
        parts = [part for part in shapely.get_parts(kept) if part.area > 0]
        if parts:
            x1, y1, x2, y2 = kept.bounds
            thin = min(x2 - x1, y2 - y1) < MIN_SIDE and kept.area < 0.99 * whole.area
            pieces = [shapely.get_coordinates(part.exterior)[:-1] for part in parts]
            clipped.append(Clipped(number, pieces, thin or kept.area < MIN_VISIBLE * whole.area))
    return clipped
