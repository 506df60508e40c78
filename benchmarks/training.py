"""Whole training steps of the two ResNet-50 detectors, beside the same networks of stock parts."""

import copy
import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from harness import Inputs, Row, apart, check, gains_from_amp, once

TILES, TEXT_STEPS = 4, 2


class Steps(NamedTuple):
    seconds: float
    first_loss: float


def rows(inputs: Inputs) -> Iterator[Row]:
    has_amp = apart(gains_from_amp, inputs.device)
    for name, config, title in (
        ("tiles", "retinanet_r50_1024_1x_dota", "RetinaNet-R50 at 1024², a tile"),
        ("crops", "mask_rcnn_r50_fpn_icdar2015", "Mask R-CNN R50-FPN, a 512² crop"),
    ):
        stock = apart(steps, inputs, config, "stock")
        for side in ["float32", "--amp"] if has_amp else ["float32"]:
            ours = apart(steps, inputs, config, side)
            if name == "tiles":  # Text samples its anchors at random, and has the shape loss too.
                check(abs(ours.first_loss / stock.first_loss - 1) < 0.02, f"{stock}, {ours}")
            yield Row(f"training step, {title}, {side}", stock.seconds, ours.seconds)


def trainer(inputs: Inputs, config: str, side: str) -> tuple[Any, list[Any]]:
    """A function that takes a step, and the batches for it."""
    from gwd_ssc.cli.running import read_config

    options = [f"data_root={inputs.data / 'icdar2015'}", f"work_dir={inputs.scratch}", "workers=0"]
    cfg = read_config(config, [*options, "log_level=ERROR", "randomness.seed=0"])
    import samples
    from mmengine.runner import Runner
    from stock import use_stock_parts

    from gwd_ssc.engine.building import build_runner
    from gwd_ssc.engine.data_settings import resolve_config

    cfg.amp = side == "--amp"
    if side == "stock":
        resolve_config(cfg)
        use_stock_parts(cfg.model)
    if "rpn_head" in cfg.model:
        cfg.train_dataloader.dataset.negatives_per_positive = 0
        cfg.train_dataloader.batch_size = 10 if inputs.device == "cuda" else 4
    runner = Runner.from_cfg(cfg) if side == "stock" else build_runner(cfg)
    # In the usual layout and on the CPU, so that both sides draw the same weights.
    plain = copy.deepcopy(runner.model).to("cpu", memory_format=torch.contiguous_format)
    torch.manual_seed(0)
    plain.init_weights()
    runner.model.load_state_dict(plain.state_dict())
    if "rpn_head" in cfg.model:
        batches = list(itertools.islice(runner.train_dataloader, TEXT_STEPS))
    else:
        chosen = samples.typical(samples.tiles(inputs.data), TILES)
        pixels = torch.randint(256, (3, samples.SIDE, samples.SIDE), dtype=torch.uint8)
        batches = [{"inputs": [pixels], "data_samples": [samples.sample(tile)]} for tile in chosen]
    wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    for group in wrapper.param_groups:
        group["lr"] /= 30  # As in the warm-up.
    return partial(runner.model.train().train_step, optim_wrapper=wrapper), batches


def steps(inputs: Inputs, config: str, side: str) -> Steps:
    step, batches = trainer(inputs, config, side)
    first_loss = step(copy.deepcopy(batches[0]))["loss"].item()
    step(copy.deepcopy(batches[len(batches) // 2]))  # The second still warms up.
    repeats = 10 if inputs.device == "cuda" else 1
    times = [once(partial(step, copy.deepcopy(b)), inputs.device)[0] for b in batches * repeats]
    return Steps(float(np.mean(times)) / len(batches[0]["inputs"]), first_loss)
