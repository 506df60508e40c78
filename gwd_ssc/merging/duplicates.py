"""Several opinions about one image, of tiles or of models, merged into one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import shapely

from gwd_ssc.data.detections import Detections, concatenate, validate
from gwd_ssc.data.records import Record, Tile
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.greedy import suppress
from gwd_ssc.geometry.nms import polygon_nms
from gwd_ssc.geometry.overlap import Layer
from gwd_ssc.merging.seams import CUT_DISCOUNT, PART_OF, are_cut, join_pieces

TILE_IOU = 0.1  # As in DOTA's toolkit.
# Above this IoU, two classes are taken to name one object. A ship in a harbour is far below it.
_ONE_OBJECT_IOU = 0.5


def merge_tiles(
    records: Sequence[Record],
    detections: Mapping[str, Detections],
    iou_threshold: float = TILE_IOU,
    per_class: bool = True,
) -> dict[str, Detections]:
    """Move the detections of tiles into their whole images, and drop the duplicates.

    Within a class, a detection goes if its polygon IoU with a better one that stays is over
    `iou_threshold`. Where the tiles know their `seams`, detections that reach one are joined with
    their other pieces, rank at half their score, and also go with over 40% in a better one.
    Without `per_class`, such a piece also gives way to a better detection of another class, since
    part of an object often looks like something else.
    The result is keyed by whole image; records that are not tiles pass through.
    """
    validate(detections)
    by_id = {record.id: record for record in records}
    merged = {}
    parts = defaultdict(list)
    for image_id, found in detections.items():
        if image_id not in by_id:
            raise UserError(f"there are detections for the unknown image {image_id!r}")
        if tile := by_id[image_id].tile:
            parts[tile.image_id].append((by_id[image_id], found))
        else:
            merged[image_id] = found
    for image_id, tiles in parts.items():
        whole, cut = _gather(tiles, iou_threshold)
        found = concatenate([whole, cut])
        is_cut = np.arange(len(found)) >= len(whole)
        priority = found.scores_or_ones() * np.where(is_cut, CUT_DISCOUNT, 1)
        if not per_class:
            kept = np.flatnonzero(~_are_misnamed_pieces(found, priority, is_cut, iou_threshold))
            found, priority, is_cut = found.take(kept), priority[kept], is_cut[kept]
        sources = np.arange(len(found))
        merged[image_id] = _drop_duplicates(found, priority, iou_threshold, is_cut, sources)
    return merged


def merge_models(opinions: Sequence[Detections], iou_threshold: float) -> Detections:
    """The best of each object's detections, by falling score. A model never suppresses itself."""
    if len(opinions) == 1:
        return opinions[0].ranked()
    found = concatenate(opinions)
    sources = np.repeat(np.arange(len(opinions)), list(map(len, opinions)))
    may_be_part = np.ones(len(found), dtype=bool)
    return _drop_duplicates(found, found.scores_or_ones(), iou_threshold, may_be_part, sources)


def keep_best_class(found: Detections) -> Detections:
    """By falling score, without the detections that lie on a better one of another class."""
    found = found.ranked()
    classes = _class_numbers(found)
    if not classes.any():
        return found
    layer = Layer(found.polygons, np.zeros(len(found)))

    def conflicts(better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        iou, _ = layer.overlaps(worse, better)
        return (iou > _ONE_OBJECT_IOU) & (classes[better] != classes[worse])

    return found.take(np.flatnonzero(suppress(layer.bounds, layer.groups, conflicts)))


def _gather(
    tiles: list[tuple[Record, Detections]], iou_threshold: float
) -> tuple[Detections, Detections]:
    """In the whole image's pixels: the detections that are clear of the seams, and the others."""
    moved = []
    frames: list[np.ndarray] = [np.zeros((0, 4))]
    # Sorted, so that tied scores do not depend on the order in which the tiles were tested.
    for record, found in sorted(tiles, key=lambda pair: (pair[0].tile, pair[0].seams)):
        if record.tile and len(found):
            moved.append(_in_whole_image(found, record.tile))
            frame = record.tile.to_whole(np.reshape(record.seams, (2, 2))).ravel()
            frames.append(np.broadcast_to(frame, (len(found), 4)))
    found, seams = concatenate(moved), np.concatenate(frames)
    is_cut = are_cut(found, seams)
    whole = found.take(np.flatnonzero(~is_cut))
    cut = np.flatnonzero(is_cut)
    if not len(cut):
        return whole, found.take(cut)
    # Joining compares every touching pair, so a tile's own duplicates must go first.
    cut = cut[_distinct_in_tile(found.take(cut), seams[cut], iou_threshold)]
    return whole, join_pieces(found.take(cut), seams[cut])


def _in_whole_image(found: Detections, tile: Tile) -> Detections:
    if isinstance(found.polygons, np.ndarray):
        return replace(found, polygons=tile.to_whole(found.polygons))
    return replace(found, polygons=[tile.to_whole(polygon) for polygon in found.polygons])


def _distinct_in_tile(found: Detections, frames: np.ndarray, iou_threshold: float) -> np.ndarray:
    """The indices, in order, of those that NMS within their own tile and class keeps."""
    keys = np.column_stack([frames, _class_numbers(found)])
    groups = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(-found.scores_or_ones(), kind="stable")
    stays = polygon_nms(found.take(order).polygons, groups[order], iou_threshold)
    return np.sort(order[stays])


def _are_misnamed_pieces(
    found: Detections, priority: np.ndarray, is_cut: np.ndarray, iou_threshold: float
) -> np.ndarray:
    """Which cut detections are a good part of a better one of another class."""
    pieces = np.flatnonzero(is_cut)
    classes = _class_numbers(found)
    layer = Layer(found.polygons, classes)
    boxes = shapely.box(*layer.bounds.T)
    rows, whole = shapely.STRtree(boxes).query(boxes[pieces])
    piece = pieces[rows]
    are_rivals = (classes[piece] != classes[whole]) & (priority[whole] > priority[piece])
    piece, whole = piece[are_rivals], whole[are_rivals]
    iou, covered = layer.overlaps(piece, whole)
    misnamed = np.zeros(len(found), dtype=bool)
    misnamed[piece[(iou > iou_threshold) & (covered > PART_OF)]] = True
    return misnamed


def _drop_duplicates(
    found: Detections,
    priority: np.ndarray,
    iou_threshold: float,
    may_be_part: np.ndarray,
    sources: np.ndarray,
) -> Detections:
    """By falling score. Detections with the same number in `sources` leave each other alone."""
    order = np.argsort(-priority, kind="stable")
    found, may_be_part, sources = found.take(order), may_be_part[order], sources[order]
    layer = Layer(found.polygons, _class_numbers(found))

    def conflicts(better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        iou, covered = layer.overlaps(worse, better)
        is_part = may_be_part[worse] & (covered > PART_OF)
        return ((iou > iou_threshold) | is_part) & (sources[better] != sources[worse])

    stays = suppress(layer.bounds, layer.groups, conflicts)
    return found.take(np.flatnonzero(stays)).ranked()


def _class_numbers(found: Detections) -> np.ndarray:
    return np.unique(found.labels or [""] * len(found), return_inverse=True)[1]
