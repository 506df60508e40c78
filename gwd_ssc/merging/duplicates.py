"""Several opinions about one image, of tiles or of models, merged into one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gwd_ssc.data.detections import Detections, concatenate, validate
from gwd_ssc.data.records import Record
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.greedy import survivors
from gwd_ssc.geometry.overlap import Layer
from gwd_ssc.merging.seams import CUT_DISCOUNT, PART_OF, are_cut, join_pieces

TILE_IOU = 0.1  # As in DOTA's toolkit.


def merge_tiles(
    records: Sequence[Record], detections: Mapping[str, Detections], iou_threshold: float = TILE_IOU
) -> dict[str, Detections]:
    """Move the detections of tiles into their whole images, and drop the duplicates.

    Within a class, a detection goes if its polygon IoU with a better one that stays is over
    `iou_threshold`. Where the tiles know their `seams`, detections that reach one are joined with
    their other pieces, rank at half their score, and also go with over 40% in a better one.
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
        whole, cut = _gather(tiles)
        found = concatenate([whole, cut])
        is_cut = np.arange(len(found)) >= len(whole)
        priority = found.scores_or_ones() * np.where(is_cut, CUT_DISCOUNT, 1)
        merged[image_id] = _suppress(found, priority, iou_threshold, is_cut)
    return merged


def merge_models(opinions: Sequence[Detections], iou_threshold: float) -> Detections:
    """The best of each object's detections, by falling score. A model never suppresses itself."""
    if len(opinions) == 1:
        return opinions[0].ranked()
    found = concatenate(opinions)
    sources = np.repeat(np.arange(len(opinions)), list(map(len, opinions)))
    may_be_part = np.ones(len(found), dtype=bool)
    return _suppress(found, found.scores_or_ones(), iou_threshold, may_be_part, sources)


def _gather(tiles: list[tuple[Record, Detections]]) -> tuple[Detections, Detections]:
    """In the whole image's pixels: the detections that are clear of the seams, and the others."""
    moved = []
    frames: list[np.ndarray] = [np.zeros((0, 4))]
    # Sorted, so that tied scores do not depend on the order in which the tiles were tested.
    for record, found in sorted(tiles, key=lambda pair: (pair[0].tile, pair[0].seams)):
        if record.tile and len(found):
            to_whole, shapes = record.tile.to_whole, found.polygons
            shapes = (
                to_whole(shapes) if isinstance(shapes, np.ndarray) else [*map(to_whole, shapes)]
            )
            moved.append(replace(found, polygons=shapes))
            frame = to_whole(np.reshape(record.seams, (2, 2))).ravel()
            frames.append(np.broadcast_to(frame, (len(found), 4)))
    found, seams = concatenate(moved), np.concatenate(frames)
    cut = are_cut(found, seams)
    pieces = found.take(np.flatnonzero(cut))
    return found.take(np.flatnonzero(~cut)), join_pieces(
        pieces, seams[cut]
    ) if cut.any() else pieces


def _suppress(
    found: Detections,
    priority: np.ndarray,
    iou_threshold: float,
    may_be_part: np.ndarray,
    sources: np.ndarray | None = None,
) -> Detections:
    order = np.argsort(-priority, kind="stable")
    found = found.take(order)
    classes = np.unique(found.labels or [""] * len(found), return_inverse=True)[1]
    layer = Layer(found.polygons, classes)
    worse, better, iou, covered = layer.pairs(min_iou=0 if may_be_part.any() else iou_threshold)
    same = (iou > iou_threshold) | (may_be_part[order[worse]] & (covered > PART_OF))
    if sources is not None:
        same &= sources[order[worse]] != sources[order[better]]
    return found.take(np.flatnonzero(survivors(len(found), better[same], worse[same]))).ranked()
