"""The ops of MMRotate's own detectors, each called through mmcv, compiled and with our stand-in.

Times are the process's CPU time. mmcv sorts vertices on CUDA alone, so that op has no peer here.
"""

import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from unittest.mock import patch

import mmcv.ops
import torch
from harness import Inputs, Row, check
from torch import Tensor

from gwd_ssc.stand_in import StandIn


def rows(inputs: Inputs) -> Iterator[Row]:
    from mmrotate.models.utils import ORConv2d

    from gwd_ssc.io.memory import reuse_freed_memory

    reuse_freed_memory()
    torch.manual_seed(0)
    # One 1,024 px tile, as Oriented R-CNN, R3Det and S2ANet see it.
    rois = torch.rand(2000, 6) * torch.tensor([0, 1024, 1024, 80, 40, 3])
    boxes = torch.rand(128 * 128, 5) * torch.tensor([1024, 1024, 80, 40, 3])
    conv = ORConv2d(256, 32, 3, arf_config=(1, 8))
    for count in 512, 2000:
        yield from compared(
            f"rotated RoIAlign, {count:,} RoIs",
            "roi_align_rotated",
            torch.randn(1, 256, 256, 256),
            (rois[:count], 7, 1 / 4, 2, True, True),
        )
    yield from compared(
        "rotated feature alignment",
        "rotated_feature_align",
        torch.randn(1, 256, 128, 128),
        (boxes, 1 / 8),
    )
    yield from compared(
        "active rotated filter", "active_rotated_filter", conv.weight.detach(), (conv.indices,)
    )
    yield vertex_sort_row(boxes[None, :1000])


def compared(title: str, name: str, x: Tensor, arguments: tuple) -> Iterator[Row]:
    """Each side has the layout of its own runner: mmcv's kernels cannot take channels last."""
    module, op = importlib.import_module(f"mmcv.ops.{name}"), getattr(mmcv.ops, name)
    gradient = torch.randn_like(op(x, *arguments)).contiguous()

    def both_ways(x: Tensor) -> list[tuple[float, Tensor]]:
        x = x.detach().requires_grad_()
        seconds, out = cpu_timed(lambda: op(x, *arguments))
        backward = cpu_timed(lambda: torch.autograd.grad(out, x, gradient, retain_graph=True)[0])
        return [(seconds, out), backward]

    stock = both_ways(x)
    with patch.object(module, "ext_module", StandIn("ours")):
        ours = both_ways(x.to(memory_format=torch.channels_last) if x.ndim == 4 else x)
    for way, (theirs, expected), (seconds, found) in zip(
        ("forward", "backward"), stock, ours, strict=True
    ):
        check(torch.allclose(found, expected, atol=1e-3), f"{title}, {way}")
        yield Row(f"{title}, {way}", theirs, seconds, "CPU time")


def vertex_sort_row(boxes: Tensor) -> Row:
    module = importlib.import_module("mmcv.ops.diff_iou_rotated")
    moved = boxes + torch.rand_like(boxes)
    with patch.object(module, "ext_module", StandIn("ours")):
        seconds, _ = cpu_timed(lambda: mmcv.ops.diff_iou_rotated_2d(boxes, moved))
    return Row("mmcv's differentiable IoU of 1,000 pairs", None, seconds, "CPU time")


def cpu_timed(work: Callable[[], Tensor], budget: float = 0.5) -> tuple[float, Tensor]:
    """The median of the calls that fit `budget`, after one to warm up; and the result."""
    result, times = work(), []
    while sum(times) < budget:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times), result
