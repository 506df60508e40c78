"""Time the ops beside mmcv's and MMRotate's, on real DOTA labels.

    python benchmarks/ops.py LABELS [--device cuda]

Needs a compiled mmcv. Scenes are 1024-pixel corners of the images, at the median and the 95th
percentile of their number of objects. Each figure is the median of the runs that fill a second.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mmcv.ops
import numpy as np
import torch
from mmdet.models import FCNMaskHead, SingleRoIExtractor
from mmdet.models.task_modules import MaxIoUAssigner
from mmdet.structures.mask import bitmap_to_polygon
from mmengine import ConfigDict, init_default_scope
from mmengine.structures import InstanceData
from mmrotate.models.losses import GDLoss
from mmrotate.models.task_modules import FakeRotatedAnchorGenerator
from mmrotate.structures.bbox import qbox2rbox

from gwd_ssc import ops
from gwd_ssc.data.formats.dota import read_labels
from gwd_ssc.errors import Faults
from gwd_ssc.plugin import text
from gwd_ssc.plugin.assigner import SparseMaxIoUAssigner
from gwd_ssc.plugin.oriented import GWDLoss

SIDE, STRIDES = 1024, [8, 16, 32, 64, 128]
Case = tuple[str, Callable[[], object], Callable[[], object]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("labels", type=Path, help="a folder or zip of DOTA label files")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    init_default_scope("mmrotate")
    torch.manual_seed(0)
    records = read_labels(args.labels, Faults())
    scenes = [[p for p in record.polygons if p.max() < SIDE] for record in records]
    scenes = sorted(filter(None, scenes), key=len)

    print(f"{'':44}{'peer':>12}{'gwd_ssc':>12}")
    cases = [oriented(scenes[k], args.device) for k in (len(scenes) // 2, len(scenes) * 19 // 20)]
    for group in [*cases, masks(10, args.device), masks(300, args.device)]:
        for name, peer, ours in group:
            theirs, mine = (1000 * seconds(job, args.device) for job in (peer, ours))
            print(f"{name:44}{theirs:9.2f} ms{mine:9.2f} ms{theirs / mine:8.1f} x", flush=True)


def oriented(polygons: list[np.ndarray], device: str) -> Iterator[Case]:
    boxes = qbox2rbox(torch.tensor(np.reshape(polygons, (-1, 8)), dtype=torch.float32)).to(device)
    # As a head gives them: several near copies of each object.
    copies = boxes.repeat(10, 1)
    copies = copies + torch.randn_like(copies) * copies.new_tensor([1.5, 1.5, 0, 0, 0.05])
    scores = torch.rand_like(copies[:, 0])
    yield (
        f"rotated IoU, {len(boxes)} x {len(copies)}",
        partial(mmcv.ops.box_iou_rotated, boxes, copies),
        partial(ops.rotated_iou, boxes, copies),
    )
    yield (
        f"rotated NMS, {len(copies)} boxes",
        partial(mmcv.ops.nms_rotated, copies, scores, 0.1),
        partial(ops.rotated_nms, copies, scores, 0.1),
    )

    generator = FakeRotatedAnchorGenerator(
        octave_base_scale=4, scales_per_octave=3, ratios=[1, 0.5, 2], strides=STRIDES
    )
    levels = generator.grid_priors([(SIDE // s,) * 2 for s in STRIDES], device=device)
    anchors = torch.cat([level.tensor for level in levels])
    given = InstanceData(priors=anchors), InstanceData(bboxes=boxes, labels=boxes[:, 0].long() * 0)
    stock = MaxIoUAssigner(0.5, 0.4, iou_calculator={"type": "RBboxOverlaps2D"})
    yield (
        f"assignment, {len(boxes)} objects x {len(anchors)} anchors",
        partial(stock.assign, *given),
        partial(SparseMaxIoUAssigner(0.5, 0.4).assign, *given),
    )

    target, weight = torch.zeros_like(anchors), torch.zeros_like(anchors)
    target[: len(copies)], weight[: len(copies)] = copies, 1
    pred = anchors.clone().requires_grad_()
    yield (
        f"GWD loss and gradient, {len(copies)} positives",
        lambda: GDLoss("gwd")(pred, target, weight, avg_factor=9).backward(),
        lambda: GWDLoss("log", None, True)(pred, target, weight, avg_factor=9).backward(),
    )


def masks(count: int, device: str) -> Iterator[Case]:
    init_default_scope("mmdet")
    corners = torch.rand(count, 2, device=device) * torch.tensor([1000, 650], device=device)
    boxes = torch.cat(
        [corners, corners + (torch.rand_like(corners) + 0.2) * corners.new_tensor([200, 50])], 1
    )
    maps = [torch.randn(1, 256, 736 // s, 1280 // s, device=device) for s in (4, 8, 16, 32)]
    rois, layer = torch.cat([boxes[:, :1] * 0, boxes], 1), {"output_size": 14, "sampling_ratio": 2}
    stock = SingleRoIExtractor({**layer, "type": "RoIAlign"}, 256, [4, 8, 16, 32])
    ours = text.RoIAlignExtractor(layer, 256, [4, 8, 16, 32])
    channels_last = [level.contiguous(memory_format=torch.channels_last) for level in maps]
    yield f"RoIAlign, {count} RoIs", partial(stock, maps, rois), partial(ours, channels_last, rois)

    logits = torch.full((count, 1, 28, 28), -4.0, device=device)
    logits[..., 3:-3, 1:-1] = 4
    labels, scores = boxes[:, 0].long() * 0, torch.rand(count, device=device)
    meta = {"scale_factor": (1, 1), "ori_shape": (720, 1280)}
    paste = FCNMaskHead(num_convs=0, num_classes=1)._predict_by_feat_single
    found = InstanceData(
        bboxes=boxes, scores=scores, labels=labels, mask_probs=logits[:, 0].sigmoid()
    )

    def stock_polygons() -> None:
        pasted = paste(logits, boxes, labels, meta, ConfigDict(mask_thr_binary=0.5))
        for mask in pasted.cpu().numpy():
            bitmap_to_polygon(mask)

    yield (
        f"{count} masks to polygons (ours with NMS)",
        stock_polygons,
        partial(text.MaskNMS(0.5), found),
    )


def seconds(job: Callable[[], object], device: str) -> float:
    times: list[float] = []
    while sum(times) < 1:
        start = time.perf_counter()
        job()
        if device != "cpu":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    main()
