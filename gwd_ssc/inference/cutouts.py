"""What a model is shown of a scene, which is all of it or tiles, and how the cutouts are merged."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import Record, Tile
from gwd_ssc.geometry.polygons import rotated_boxes
from gwd_ssc.geometry.scales import Size, scale_factor
from gwd_ssc.geometry.windows import PADDING, Window, tile_windows
from gwd_ssc.inference.description import SMALLEST_TILE, TEXT, Description
from gwd_ssc.inference.scenes import Scene
from gwd_ssc.merging.duplicates import TILE_IOU, merge_models, merge_tiles

_SCENE = "scene"
# An image this much longer than any that the model trained on is not one more of them.
_LARGER = 1.5
# Each level of a text model's tiles is this much larger than the last, up to any photo's size.
_LEVEL_STEP, _LARGEST_PHOTO = 3, 8192
# In the network's pixels, the height from which a text needs no closer cutout.
_LEGIBLE = 32


class Cutout(NamedTuple):
    """A tile, or with no `window` the whole scene. Cutouts of one `level` have one zoom."""

    window: Window | None
    level: int = 0


def plan_cutouts(size: Size, description: Description) -> list[Cutout]:
    """The model's own tiles, or else cutouts in which objects are as large as in its training.

    A large image of text may be a page of small words or a sharp photo of large ones, so it is
    seen at several zooms, from the closest to the whole image.
    """
    tiling = description.tiling
    if max(size) <= largest_whole_side(description):
        return [Cutout(None)]
    if tiling.sizes:
        return [Cutout(window) for window in tile_windows(size, tiling.sizes, tiling.overlap)]
    side = _familiar_side(description)
    cutouts = [Cutout(window) for window in tile_windows(size, [side], tiling.overlap)]
    if description.task != TEXT:
        return cutouts
    level = 1
    while (side := side * _LEVEL_STEP) * _LARGER < min(max(size), _LARGEST_PHOTO):
        cutouts += [Cutout(window, level) for window in tile_windows(size, [side], None)]
        level += 1
    return [*cutouts, Cutout(None, level)] if max(size) <= _LARGEST_PHOTO else cutouts


def largest_whole_side(description: Description) -> float:
    """An image with a longer side than this is cut into tiles."""
    if description.tiling.above is not None:
        return description.tiling.above
    if description.tiling.sizes:
        return 0
    if description.image_sizes:
        return _LARGER * description.image_sizes["longest"]
    return _LARGER * 2 * max(description.largest_scale)


def read_cutout(scene: Scene, cutout: Cutout) -> np.ndarray | None:
    """Its RGB bytes, or None if it holds no data."""
    width, height = scene.size
    if cutout.window is None:
        return scene.read(0, 0, width, height)
    side, left, top = cutout.window
    pixels = scene.read(left, top, min(side, width - left), min(side, height - top))
    if pixels is None:
        return None
    # Always a copy, so that a waiting tile does not keep its whole scene in memory.
    if pixels.shape[:2] == (side, side):
        return pixels.copy()
    tile = np.full((side, side, 3), PADDING, dtype=np.uint8)
    tile[: pixels.shape[0], : pixels.shape[1]] = pixels
    return tile


def merge_cutouts(
    found: Mapping[Cutout, Detections], size: Size, description: Description, per_class: bool
) -> Detections:
    """The detections of each cutout as those of the scene, by falling score."""
    iou = description.thresholds.overlap if description.task == TEXT else TILE_IOU
    levels: dict[int, dict[Cutout, Detections]] = defaultdict(dict)
    for cutout, detections in found.items():
        levels[cutout.level][cutout] = detections
    opinions = []
    for level, by_cutout in levels.items():
        opinion = _merge_level(by_cutout, size, iou, per_class)
        if level + 1 in levels:
            wider_cutout = next(iter(levels[level + 1]))
            opinion = _too_small_for(wider_cutout, opinion, size, description)
        opinions.append(opinion)
    return merge_models(opinions, iou)


def _familiar_side(description: Description) -> int:
    """The side of a tile that the model scales as it scaled its training images."""
    scale = description.largest_scale
    median = description.image_sizes["median"] if description.image_sizes else scale
    return max(SMALLEST_TILE, round(min(scale) / scale_factor(median, scale)))


def _merge_level(
    by_cutout: dict[Cutout, Detections], size: Size, iou: float, per_class: bool
) -> Detections:
    records, by_id = [], {}
    for (window, _), found in by_cutout.items():
        if window is None:
            return found
        if len(found):
            tile = Tile(_SCENE, window.left, window.top)
            records.append(Record(window.name, tile=tile, seams=window.seams(size)))
            by_id[window.name] = found
    return merge_tiles(records, by_id, iou, per_class).get(_SCENE, Detections([], np.zeros(0)))


def _too_small_for(
    cutout: Cutout, found: Detections, size: Size, description: Description
) -> Detections:
    """The texts that `cutout` may have missed. A close cutout shows only letters of the others."""
    if not len(found):
        return found
    cutout_size = size if cutout.window is None else (cutout.window.size, cutout.window.size)
    zoom = scale_factor(cutout_size, description.largest_scale)
    heights = rotated_boxes(found.polygons)[:, 3]
    return found.take(np.flatnonzero(heights * zoom < _LEGIBLE))
