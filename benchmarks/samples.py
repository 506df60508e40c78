"""Training tiles with DOTA's real labels."""

from pathlib import Path

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from mmrotate.structures import RotatedBoxes

from gwd_ssc.data.formats.dota import read_labels
from gwd_ssc.errors import Faults
from gwd_ssc.geometry.polygons import rotated_boxes
from gwd_ssc.geometry.windows import MIN_INSIDE, shares_inside, tile_windows

SIDE, OVERLAP = 1024, 200


def tiles(data: Path, image: str | None = None) -> list[np.ndarray]:
    """The (N, 4, 2) objects of each tile that has any, from the fewest to the most."""
    found = []
    for split in ("train", "val") if image else ("train",):
        for record in read_labels(data / "dota" / split / "labelTxt.zip", Faults()):
            if record.polygons and image in (None, record.id):
                quads = np.array(record.polygons)
                size = tuple(quads.max(axis=(0, 1)).astype(int).tolist())
                corners = np.array(tile_windows(size, [SIDE], OVERLAP))[:, 1:]
                tile, quad, share = shares_inside(np.hstack([corners, corners + SIDE]), quads)
                for index in np.unique(tile[share > MIN_INSIDE]):
                    found.append(
                        quads[quad[(tile == index) & (share > MIN_INSIDE)]] - corners[index]
                    )
    return sorted(found, key=len)


def typical(tiles: list[np.ndarray], count: int) -> list[np.ndarray]:
    """From each of `count` equal shares of the tiles, one with that share's mean of objects."""
    sizes = np.array(list(map(len, tiles)))
    return [tiles[np.abs(sizes - share.mean()).argmin()] for share in np.array_split(sizes, count)]


def sample(quads: np.ndarray) -> DetDataSample:
    boxes = RotatedBoxes(torch.tensor(rotated_boxes(quads), dtype=torch.float32))
    meta = dict.fromkeys(("img_shape", "pad_shape", "batch_input_shape"), (SIDE, SIDE))
    objects = InstanceData(bboxes=boxes, labels=torch.arange(len(quads)) % 15)
    return DetDataSample(metainfo=meta, gt_instances=objects)
