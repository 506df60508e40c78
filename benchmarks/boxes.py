"""The GWD loss as a stock head calls it, and rotated NMS."""

from collections.abc import Iterator
from functools import partial

import mmcv.ops
import numpy as np
import torch
from harness import Inputs, Row, check, duration, once, timed

from gwd_ssc import ops, scoring
from gwd_ssc.data import Record, Tile
from gwd_ssc.geometry.windows import tile_windows
from gwd_ssc.ops.boxes import rotated_to_corners

ANCHORS, POSITIVES = 392_832, 1000


def rows(inputs: Inputs) -> Iterator[Row]:
    torch.manual_seed(0)
    yield from loss_rows(inputs.device)
    for objects, copies in (10, 10), (400, 20):
        boxes, scores = (x.to(inputs.device) for x in clusters(objects, copies, 1024))
        stock, (_, expected) = timed(
            partial(mmcv.ops.nms_rotated, boxes, scores, 0.1), inputs.device
        )
        ours, kept = timed(partial(ops.rotated_nms, boxes, scores, 0.1), inputs.device)
        check(torch.equal(kept, expected), "the boxes kept")
        yield Row(f"rotated NMS, {len(boxes):,} clustered boxes", stock, ours)
    small, large = (merge_seconds(count) for count in (100_000, 1_000_000))
    yield Row(
        "merging a million boxes of one scene", None, large, f"a tenth of them: {duration(small)}"
    )


def loss_rows(device: str) -> Iterator[Row]:
    from gwd_ssc.plugin.oriented import GWDLoss  # isort: skip
    from mmrotate.models.losses import GDLoss, GDLoss_v1

    pred = clusters(ANCHORS, 1, 1024)[0].to(device).requires_grad_()
    target, weight = torch.zeros_like(pred), torch.zeros_like(pred)
    rows = torch.randperm(ANCHORS)[:POSITIVES]
    target[rows], weight[rows] = pred.detach()[rows] + 2 * torch.rand_like(target[rows]), 1

    def both_ways(loss: torch.nn.Module) -> float:
        value = loss(pred, target, weight, avg_factor=POSITIVES).mean()  # GDLoss_v1 leaves it.
        torch.autograd.grad(value, pred)
        return value.item()

    for theirs, ours in (
        (GDLoss("gwd", fun="log1p", tau=0.0), GWDLoss("log", None, True)),
        (GDLoss_v1("gwd", fun="sqrt", tau=2.0), GWDLoss("sqrt", 2.0)),
    ):
        (stock, expected), (seconds, value) = (
            timed(partial(both_ways, f), device) for f in (theirs, ours)
        )
        check(abs(value / expected - 1) < 1e-3, f"losses of {expected} and {value}")
        title = f"GWD loss and backward, {ANCHORS:,} anchors, beside `{type(theirs).__name__}`"
        yield Row(title, stock, seconds)


def clusters(objects: int, copies: int, side: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Boxes and scores as a head gives them: several near copies of each object."""
    boxes = torch.rand(objects, 5) * torch.tensor([side, side, 40, 15, 3]) + torch.tensor(
        [0, 0, 20, 8, 0]
    )
    boxes = boxes.repeat(copies, 1)
    boxes += torch.randn_like(boxes) * torch.tensor([1.5, 1.5, 1.5, 0.7, 0.05])
    return boxes, torch.randperm(len(boxes)) / len(boxes)


def merge_seconds(count: int) -> float:
    """Each object is found by every tile that holds its centre: half as many again."""
    side = int(38 * count**0.5)
    quads = rotated_to_corners(clusters(int(count / 1.5), 1, side)[0]).double().numpy()
    x, y = quads.mean(axis=1).T
    records, found = [], {}
    for window in tile_windows((side, side), [1024], 200):
        size, left, top = window
        own = quads[(left <= x) & (x < left + size) & (top <= y) & (y < top + size)] - (left, top)
        records.append(
            Record(window.name, tile=Tile("a", left, top), seams=window.seams((side, side)))
        )
        found[window.name] = scoring.Detections(own, np.random.rand(len(own)), ["car"] * len(own))
    return once(partial(scoring.merge_tiles, records, found))[0]
