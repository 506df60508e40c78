"""Runs each op that the detectors need on a case with a known answer."""

import math
from collections.abc import Callable

import mmcv.ops
import torch
from torch import Tensor

from gwd_ssc import ops


def failed_ops(device: str) -> list[str]:
    """What went wrong on this device, an op at a time."""

    def tensor(*rows: list[float]) -> Tensor:
        return torch.tensor(rows, dtype=torch.float32, device=device)

    def cross() -> Tensor:
        return tensor([0, 0, 4, 2, 0], [0, 0, 4, 2, math.pi / 2])

    def ones(*shape: int) -> Tensor:
        return torch.ones(shape, device=device)

    def deform_conv() -> Tensor:
        return mmcv.ops.deform_conv2d(ones(1, 1, 3, 3), 0 * ones(1, 18, 1, 1), ones(1, 1, 3, 3))

    checks: dict[str, tuple[Callable[[], Tensor], float]] = {
        "GWD": (lambda: ops.squared_gwd(*cross()), 2),
        "rotated IoU": (lambda: ops.rotated_iou(cross(), cross())[0, 1], 1 / 3),
        "rotated NMS": (lambda: ops.rotated_nms(cross(), tensor([0, 1])[0], 0.3), 1),
        "RoI pooling": (
            lambda: ops.deform_roi_pool(ones(1, 1, 4, 4), tensor([0, 0, 0, 4, 4]), None, 1, 1),
            1,
        ),
        "mmcv NMS": (
            lambda: mmcv.ops.nms(tensor([0, 0, 4, 4], [0, 0, 4, 3]), tensor([0, 1])[0], 0.5)[1],
            1,
        ),
        "mmcv deformable convolution": (deform_conv, 9),
    }
    failures = []
    for name, (compute, expected) in checks.items():
        try:
            value = compute().item()
            if not math.isclose(value, expected, rel_tol=1e-4):
                failures.append(f"{name} gave {value}, not {expected:.4g}")
        except Exception as error:  # Whatever it is, it is the diagnosis.
            failures.append(f"{name} failed: {str(error).splitlines()[0]}")
    return failures
