"""Putting a plan into a config: each setting that says "auto" takes the planner's value."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine import Config

from gwd_ssc.data.records import Record
from gwd_ssc.engine.precision import half_type, uses_amp
from gwd_ssc.errors import UserError
from gwd_ssc.planning import Machine, Plan, Request, make_plan, measure_data
from gwd_ssc.settings import AUTO, flatten

# These say "auto" too, and are settled elsewhere.
_NOT_PLANNED = ("dataset_type", "test_dataset_type", "val_split", "workers", "amp")
# Validation chooses them, by these names. With no validation they take these values.
_CALIBRATED = {
    "model.test_cfg.rcnn.score_thr": ("score", 0.7),
    "model.roi_head.postprocessor.threshold": ("overlap", 0.5),
}
# What a core with AVX2 gets through in `_convolution_speed`, in multiplications a second.
_UNIT_SPEED = 4e10
# The rest of a step gains less from a faster device than its convolutions do.
_GAIN_POWER = 0.8


def open_keys(cfg: Config) -> list[str]:
    """The dotted keys that are left to the planner."""
    if not cfg.get("plan"):
        return []
    settings = flatten(cfg.to_dict())
    left = [key for key, value in settings.items() if isinstance(value, str) and value == AUTO]
    return [key for key in left if key not in (*_NOT_PLANNED, *_CALIBRATED)]


def planned_values(given: Config, planned: Mapping[str, Any]) -> dict[str, Any]:
    """What a run's `planned` config has for the keys that `given` leaves open."""
    values, keys = flatten(planned), open_keys(given)
    tiling = {key: values.get(key) for key in ("tiling.sizes", "tiling.overlap")}
    has_planned_tiles = "image_scale" in keys and tiling["tiling.sizes"]
    own_tiling = tiling if has_planned_tiles and not given.tiling.get("sizes") else {}
    return {**{key: values.get(key) for key in keys}, **own_tiling}


def apply_plan(
    cfg: Config, records: Sequence[Record], classes: Sequence[str], validated: int
) -> Plan:
    """`records` are the training images, and `validated` is the number of validation images."""
    left = open_keys(cfg)
    given = {key: value for key, value in flatten(cfg.to_dict()).items() if key not in left}
    request = Request(cfg.plan.task, cfg.plan.size, cfg.get("minutes"), given)
    plan = make_plan(measure_data(records, classes), request, this_machine(cfg), validated)
    if unknown := [key for key in left if key not in plan.settings]:
        raise UserError(f"{unknown[0]} cannot be {AUTO}: the planner has no rule for it")
    cfg.merge_from_dict(plan.settings)
    return plan


def settle_thresholds(cfg: Config) -> None:
    """Give τc and τn a value, and have validation choose those that said "auto"."""
    settings = flatten({"model": cfg.model})
    for key, (name, value) in _CALIBRATED.items():
        if settings.get(key) == AUTO:
            cfg.merge_from_dict({key: value})
            if cfg.get("val_evaluator"):
                cfg.val_evaluator.calibrate = [*cfg.val_evaluator.get("calibrate", ()), name]


def this_machine(cfg: Config) -> Machine:
    """Ranks must make one plan, so none of them goes by its own clock."""
    has_gpu, ranks = torch.cuda.is_available(), int(os.environ.get("WORLD_SIZE", 1))
    if cfg.get("launcher", "none") != "none":
        return Machine(has_gpu, ranks)
    speed = _convolution_speed("cuda" if has_gpu else "cpu", uses_amp(cfg))
    return Machine(has_gpu, speed=(speed / _UNIT_SPEED) ** _GAIN_POWER)


def _convolution_speed(device: str, amp: bool) -> float:
    """The best of a few tries, since the first ones warm up."""
    dtype = half_type(device) if amp else torch.float32
    side = 128 if device == "cuda" else 16
    images = torch.ones(8, 128, side, side, dtype=dtype, device=device)
    images = images.contiguous(memory_format=torch.channels_last)
    weights = images.new_ones(128, 128, 3, 3).contiguous(memory_format=torch.channels_last)
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < 0.1:
        start = time.perf_counter()
        torch.nn.functional.conv2d(images, weights, padding=1)[0, 0, 0, 0].item()
        times.append(time.perf_counter() - start)
    return images.numel() * weights[0].numel() / min(times)
