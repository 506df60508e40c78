"""The text detector's own parts: loading crops, SSC and text parts, and post-processing."""

import copy
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import shapely
import torch
from harness import Inputs, Row, apart, check, gains_from_amp, once, timed

CROPS, WIDTH, HEIGHT = 400, 2000, 1400


def rows(inputs: Inputs) -> Iterator[Row]:
    added, step = apart(added_seconds, inputs)
    yield Row("SSC and text parts, a crop", None, added, f"{added / step:.1%} of the step")
    seconds = apart(loading_seconds, inputs)
    yield Row(
        "SADA loading from 720p JPEGs, a crop",
        None,
        seconds,
        f"{1 / seconds:.0f} a second on one core",
    )
    for count in 10, 300:
        yield post_processing(count, inputs.device)


def loading_seconds(inputs: Inputs) -> float:
    from gwd_ssc.cli.running import read_config

    options = [
        f"data_root={inputs.data / 'icdar2015'}",
        "train_dataloader.dataset.negatives_per_positive=0",
    ]
    cfg = read_config("mask_rcnn_r50_fpn_icdar2015", options)
    import cv2
    from mmengine import init_default_scope
    from mmengine.registry import DATASETS

    from gwd_ssc.engine.data_settings import resolve_config

    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    init_default_scope("mmdet")
    resolve_config(cfg)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    # Of the second epoch, whose crops are yet to be drawn.
    indices = len(dataset) + np.random.default_rng(0).permutation(len(dataset))[:CROPS]
    return once(lambda: [dataset[index] for index in indices.tolist()])[0] / len(indices)


def added_seconds(inputs: Inputs) -> tuple[float, float]:
    """Timed inside real steps: the difference of two runs would be lost in their noise."""
    from training import trainer

    side = "--amp" if gains_from_amp(inputs.device) else "float32"
    step, batches = trainer(inputs, "mask_rcnn_r50_fpn_icdar2015", side)
    from gwd_ssc.plugin.text import loss
    from gwd_ssc.plugin.text.rpn_step import RPNStep

    spent, ssc_loss, find_parts = [], loss.ssc_loss, RPNStep._parts

    def timed_parts(*arguments: Any) -> Any:
        seconds, result = once(partial(find_parts, *arguments), inputs.device)
        spent.append(seconds)
        return result

    def timed_ssc(probs: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
        leaf = probs.detach().requires_grad_()
        spent.append(
            once(lambda: ssc_loss(leaf, *arguments, **options).backward(), inputs.device)[0]
        )
        return ssc_loss(probs, *arguments, **options)

    step(copy.deepcopy(batches[0]))
    loss.ssc_loss, RPNStep._parts = timed_ssc, timed_parts
    start, crops = time.perf_counter(), sum(len(batch["inputs"]) for batch in batches)
    for batch in batches:
        step(batch)["loss"].item()
    return sum(spent) / crops, (time.perf_counter() - start) / crops


def post_processing(count: int, device: str) -> Row:
    """Curved lines of text, found three times each, as over three test scales."""
    from gwd_ssc.plugin.text import MaskNMS  # isort: skip
    from mmdet.models import FCNMaskHead
    from mmengine import ConfigDict
    from mmengine.structures import InstanceData

    torch.manual_seed(0)
    texts = -(-count // 3)
    corners = torch.rand(texts, 2) * torch.tensor([WIDTH - 400, HEIGHT - 120])
    boxes = torch.cat(
        [corners, corners + (torch.rand(texts, 2) + 0.25) * torch.tensor([300, 90])], 1
    )
    boxes = (boxes.repeat(3, 1)[:count] + 3 * torch.rand(count, 4)).to(device)
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, 28)] * 2, indexing="ij")
    bend = torch.rand(texts, 1, 1).repeat(3, 1, 1)[:count] - 0.5
    logits = 20 * (1 - bend.abs() - (y - bend * (2 * x**2 - 1)).abs()) + 0.5 * torch.randn(
        count, 28, 28
    )
    logits, labels = logits.to(device), boxes[:, 0].long() * 0
    paste = FCNMaskHead(num_convs=0, num_classes=1)._predict_by_feat_single
    meta = {"scale_factor": (1, 1), "ori_shape": (HEIGHT, WIDTH)}
    given = logits[:, None], boxes, labels, meta, ConfigDict(mask_thr_binary=0.5)
    stock, masks = timed(lambda: paste(*given).cpu(), device)
    found = InstanceData(bboxes=boxes, scores=torch.rand(count).to(device), labels=labels)
    found.mask_probs, found.number = logits.sigmoid(), torch.arange(count, device=device)
    ours, kept = timed(partial(MaskNMS(0.5), found), device)
    areas = [shapely.Polygon(polygon).area for polygon in kept.polygons]
    check(np.allclose(areas, [masks[n].sum() for n in kept.number], rtol=0.02), "the masks' areas")
    title = f"text post-processing, {count} masks on {WIDTH} × {HEIGHT}"
    return Row(title, stock, ours, "stock only pastes; ours has mask NMS and contours too")
