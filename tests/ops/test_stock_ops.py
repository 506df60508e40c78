"""The ops of MMRotate's detectors against slow references, called as mmcv calls them.

tests/checkouts compares them with mmcv's compiled kernels.
"""

import importlib
import itertools
import math

import pytest
import torch

from gwd_ssc import ops
from gwd_ssc.ops.rotated_iou import differentiable_iou, paired_rotated_iou


@pytest.fixture(scope="module")
def mmcv_ops():
    importlib.import_module("gwd_ssc.plugin")
    return importlib.import_module("mmcv.ops")


def random(*shape, device):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(device).requires_grad_()


def assert_same_with_gradient(ours, expected, x):
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    weights = torch.randn_like(expected)
    gradients = [torch.autograd.grad(out, x, weights) for out in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def sample(planes, x, y):
    """Every cell, weighted by a tent around the point."""
    height, width = planes.shape[1:]
    if not (-1 <= x <= width and -1 <= y <= height):
        return 0 * planes[:, 0, 0]
    across = (1 - (torch.arange(width) - min(max(x, 0), width - 1)).abs()).clamp(min=0)
    down = (1 - (torch.arange(height) - min(max(y, 0), height - 1)).abs()).clamp(min=0)
    return (planes * (down[:, None] * across).to(planes)).sum(dim=(1, 2))


def point_in(box, u, v):
    cx, cy, w, h, angle = box
    cos, sin = math.cos(angle), math.sin(angle)
    return cx + u * w * cos - v * h * sin, cy + u * w * sin + v * h * cos


@pytest.mark.parametrize(("ratio", "aligned", "clockwise"), [(2, True, True), (0, False, False)])
def test_rotated_roi_align(mmcv_ops, device, ratio, aligned, clockwise):
    x = random(2, 3, 9, 11, device=device)
    rois = [[1, 10, 8, 15, 7, 0.6], [0, 1, 16, 20, 9, -2.0], [0, 7, 7, 0.5, 0.2, 1.0]]
    expected = torch.zeros(3, 3, 2, 3, device=device)
    for index, (image, cx, cy, w, h, angle) in enumerate(rois):
        w, h = (side / 2 if aligned else max(side / 2, 1) for side in (w, h))
        box = (cx - aligned) / 2, (cy - aligned) / 2, w, h, angle if clockwise else -angle
        down, across = ratio or math.ceil(h / 2), ratio or math.ceil(w / 3)
        for row, column in itertools.product(range(2 * down), range(3 * across)):
            u, v = (column + 0.5) / (3 * across) - 0.5, (row + 0.5) / (2 * down) - 0.5
            value = sample(x[image], *point_in(box, u, v)) / (down * across)
            expected[index, :, row // down, column // across] += value
    layer = mmcv_ops.RoIAlignRotated((2, 3), 0.5, ratio, aligned, clockwise)
    assert_same_with_gradient(layer(x, torch.tensor(rois, device=device)), expected, x)


@pytest.mark.parametrize("ratio", [0, 2])
def test_rotated_roi_align_of_no_rois(ratio):
    pooled = ops.rotated_roi_align(torch.ones(1, 3, 4, 4), torch.zeros(0, 6), (2, 2), 1, ratio)
    assert pooled.shape == (0, 3, 2, 2)


@pytest.mark.parametrize("points", [1, 5])
def test_feature_alignment_reads_the_transposed_position(mmcv_ops, device, random_boxes, points):
    x, boxes = random(2, 3, 4, 5, device=device), random_boxes(40, 0, extent=48, sides=(2, 30))
    places = [(0, 0), *itertools.product((-0.5, 0.5), repeat=2)][:points]
    expected = x.clone()
    cells = itertools.product(range(2), range(4), range(5))
    for (image, row, column), (cx, cy, w, h, angle) in zip(cells, boxes.tolist(), strict=True):
        for u, v in places:
            point = point_in((cy / 8, cx / 8, w / 8, h / 8, angle), u, v)
            expected[image, :, row, column] += sample(x[image], *point)
    ours = mmcv_ops.rotated_feature_align(x, boxes.to(device), 1 / 8, points)
    assert_same_with_gradient(ours, expected, x)


def test_every_second_rotated_filter_is_a_quarter_turn(mmcv_ops, device):
    from mmrotate.models.utils import ORConv2d

    conv = ORConv2d(3, 2, 3, arf_config=(4, 8)).to(device)
    rotated = conv.rotate_arf().view(2, 8, 3, 4, 3, 3)[:, ::2]
    turns = [conv.weight.rot90(-turn, (3, 4)).roll(turn, dims=2) for turn in range(4)]
    assert_same_with_gradient(rotated, torch.stack(turns, dim=1), conv.weight)


def test_mmcv_s_differentiable_iou_is_the_exact_one(mmcv_ops, device, random_boxes):
    a, b = (random_boxes(300, seed, extent=60).to(device) for seed in (0, 1))
    a.requires_grad_()
    ours = mmcv_ops.diff_iou_rotated_2d(a[None], b[None])[0]
    assert (ours == 0).sum() > 20 and (ours > 0).sum() > 100
    assert_same_with_gradient(ours, differentiable_iou(a, b), a)


@pytest.mark.parametrize("noise", [0, 1e-7, 1e-3])
def test_boxes_that_coincide_keep_all_their_corners(mmcv_ops, random_boxes, noise):
    a = random_boxes(300, 0, extent=20, sides=(10, 40)).double()
    b = a + noise * random(300, 5, device="cpu").detach()
    ours = mmcv_ops.diff_iou_rotated_2d(a[None], b[None])[0]
    torch.testing.assert_close(ours, paired_rotated_iou(a, b), atol=1e-3, rtol=0)
