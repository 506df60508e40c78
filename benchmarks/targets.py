"""Assignment, both losses and their gradient, on the most crowded tile of DOTA's P2014."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from harness import Inputs, Row, apart, check, duration, extra_megabytes, once, timed

CROWD = 2000
# Title: the config, and how many objects the stock side gets if it is too slow for all.
CASES = {
    "9 anchors a cell": ("retinanet_r50_1024_1x_dota", 20),
    "the paper's 21 upright anchors": ("retinanet_r50_dota", 10),
    "126 rotated anchors": ("retinanet_r50_dota_rotated_anchors", 3),
    "R3Det's refinement stage": ("r3det_r50_dota", None),
}


def rows(inputs: Inputs) -> Iterator[Row]:
    for title, (config, limit) in CASES.items():
        stock, expected = apart(stock_side, inputs, config, limit)
        ours, count, loss, note = apart(our_side, inputs, config, limit)
        check(abs(loss / expected - 1) < 0.01, f"losses of {expected} and {loss}")
        note += f"; stock is extrapolated from 1 and {limit} objects" if limit else ""
        yield Row(f"assignment and loss, {count} objects, {title}", stock, ours, note)


def stock_side(inputs: Inputs, config: str, limit: int | None) -> tuple[float, float]:
    loss, quads = prepare(inputs, config, stock=True)
    one = min(once(loss(quads[:1]), inputs.device)[0] for _ in range(2))
    seconds, value = once(loss(quads[:limit]), inputs.device)
    return one + (seconds - one) * (len(quads) - 1) / (len(quads[:limit]) - 1), value


def our_side(inputs: Inputs, config: str, limit: int | None) -> tuple[float, int, float, str]:
    from gwd_ssc.io.memory import reuse_freed_memory

    loss, quads = prepare(inputs, config, stock=False)
    shifts = np.random.default_rng(0).uniform(-40, 40, (CROWD, 1, 2))
    crowd = loss(np.resize(quads, (CROWD, 4, 2)) + shifts)
    memory = extra_megabytes(crowd)
    reuse_freed_memory()
    seconds, crowded = (timed(work, inputs.device)[0] for work in (loss(quads), crowd))
    note = f"at {CROWD:,} objects, {duration(crowded)} and {memory:.0f} MB"
    return seconds, len(quads), loss(quads[:limit])(), note


def prepare(inputs: Inputs, config: str, stock: bool) -> tuple[Callable[..., Any], np.ndarray]:
    from gwd_ssc.cli.running import read_config

    cfg = read_config(config, [])
    import samples
    from mmengine import init_default_scope
    from mmengine.registry import MODELS
    from stock import use_common_loss, use_stock_parts

    init_default_scope("mmrotate")
    (use_stock_parts if stock else use_common_loss)(cfg.model)
    model, extra = MODELS.build(cfg.model), {}
    torch.manual_seed(0)

    def outputs(head: Any) -> list[list[torch.Tensor]]:
        sides = [samples.SIDE // stride for stride, _ in head.prior_generator.strides]
        layout = torch.contiguous_format if stock else torch.channels_last
        maps = [
            [mean + 0.1 * torch.randn(1, head.num_base_priors * width, n, n) for n in sides]
            for width, mean in ((head.cls_out_channels, -4.6), (5, 0))
        ]
        return [
            [x.to(inputs.device, memory_format=layout).requires_grad_() for x in xs] for xs in maps
        ]

    if hasattr(model, "bbox_head_refine"):
        head = model.bbox_head_refine[0]
        extra["rois"] = model.bbox_head_init.filter_bboxes(*outputs(model.bbox_head_init))
    else:
        head = model.bbox_head
    scores, deltas = outputs(head)

    def loss(quads: np.ndarray) -> Callable[[], float]:
        sample = samples.sample(quads).to(inputs.device)

        def work() -> float:
            parts = head.loss_by_feat(
                scores, deltas, [sample.gt_instances], [sample.metainfo], **extra
            )
            total = model.parse_losses(parts)[0]
            torch.autograd.grad(total, [*scores, *deltas], allow_unused=True)
            return total.item()

        return work

    return loss, samples.tiles(inputs.data, "P2014")[-1]
