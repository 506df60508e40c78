"""The labels of whole images, put together again from those of their tiles."""

from collections import defaultdict

import numpy as np

from gwd_ssc.data.records import Record, Split
from gwd_ssc.geometry.overlap import Layer

_PART_OF = 0.8  # A piece lies in its object, but for the rounding of a clipped outline.
_SAME = 0.99


def whole_images(split: Split) -> list[Record]:
    """The ground truth to score against: whole images, whether or not `split` is tiled."""
    if split.originals is not None:
        return whole_images(Split(split.originals))
    tiles = defaultdict(list)
    for record in split.records:
        if record.tile:
            tiles[record.tile.image_id].append(record)
    untiled = [record for record in split.records if not record.tile]
    return untiled + [_stitch(image_id, records) for image_id, records in tiles.items()]


def _stitch(image_id: str, tiles: list[Record]) -> Record:
    """Keep the largest copy of each object. It stands for at most one copy in each other tile."""
    polygons = [r.tile.to_whole(polygon) for r in tiles if r.tile for polygon in r.polygons]
    labels = [label for record in tiles for label in record.labels]
    ignore = np.concatenate([record.ignore for record in tiles])
    owners = [number for number, record in enumerate(tiles) for _ in record.labels]
    classes = np.unique(labels, return_inverse=True)[1]
    order = np.argsort(-Layer(polygons, classes).areas, kind="stable")
    pairs = Layer([polygons[index] for index in order], classes[order]).pairs()

    seen_in = {index: {owner} for index, owner in enumerate(owners)}  # Of the copies still kept.
    for pair in np.lexsort((pairs.second, -pairs.iou, pairs.first)):
        piece, whole = order[pairs.first[pair]], order[pairs.second[pair]]
        free = piece in seen_in and whole in seen_in and owners[piece] not in seen_in[whole]
        if free and pairs.covered[pair] > _PART_OF:
            seen_in[whole] |= seen_in.pop(piece)
            # A splitter overwrites the difficulty of a cut copy, so ask every complete one.
            ignore[whole] |= ignore[piece] and pairs.iou[pair] > _SAME
    kept = list(seen_in)
    return Record(
        image_id,
        polygons=[polygons[index] for index in kept],
        labels=[labels[index] for index in kept],
        ignore=ignore[kept],
    )
