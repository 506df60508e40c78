"""The detections of tiles, merged into those of whole images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from gwd_ssc.data.overlap import Layer
from gwd_ssc.data.records import Record, Tile
from gwd_ssc.errors import UserError
from gwd_ssc.scoring.detections import Detections, validate


def merge_tiles(
    records: Sequence[Record], detections: Mapping[str, Detections], iou_threshold: float = 0.1
) -> dict[str, Detections]:
    """Move the detections of tiles into their whole images, and drop the duplicates.

    Within a class, a detection goes if its polygon IoU with a better one that stays is over
    `iou_threshold`. The result is keyed by whole image; records that are not tiles pass through.
    """
    validate(detections)
    tiles = {record.id: record.tile for record in records}
    merged = {}
    parts = defaultdict(list)
    for image_id, found in detections.items():
        if image_id not in tiles:
            raise UserError(f"there are detections for the unknown image {image_id!r}")
        if tile := tiles[image_id]:
            parts[tile.image_id].append((tile, found))
        else:
            merged[image_id] = found
    for image_id, pieces in parts.items():
        merged[image_id] = _suppress(_join(pieces).ranked(), iou_threshold)
    return merged


def _join(pieces: list[tuple[Tile, Detections]]) -> Detections:
    # Sorted, so that tied scores do not depend on the order in which the tiles were tested.
    pieces = sorted((piece for piece in pieces if len(piece[1])), key=lambda piece: piece[0])
    if not pieces:
        return Detections([], np.zeros(0))
    polygons: list[np.ndarray] | np.ndarray
    try:
        polygons = np.concatenate([tile.to_whole(np.asarray(d.polygons)) for tile, d in pieces])
    except ValueError:  # The polygons differ in their number of points.
        polygons = [tile.to_whole(polygon) for tile, found in pieces for polygon in found.polygons]
    scores = np.concatenate([found.scores_or_ones() for _, found in pieces])
    return Detections(polygons, scores, [label for _, found in pieces for label in found.labels])


def _suppress(ranked: Detections, iou_threshold: float) -> Detections:
    classes = np.unique(ranked.labels or [""] * len(ranked), return_inverse=True)[1]
    pairs = Layer(ranked.polygons, classes).pairs(min_iou=iou_threshold)
    kept = [True] * len(ranked)
    # Pairs come in order of the worse detection, so the better one's fate is already known.
    for worse, better in zip(pairs.first.tolist(), pairs.second.tolist(), strict=True):
        if kept[better]:
            kept[worse] = False
    return ranked.take(np.flatnonzero(kept))
