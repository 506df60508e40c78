"""These go through mmcv's own functions, so they hold for a compiled mmcv too."""

import sys

import mmcv.ops
import pytest
import torch
import torchvision
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss
from mmengine.registry import MODELS

from gwd_ssc.engine import tuning
from gwd_ssc.errors import UserError
from gwd_ssc.plugin import mmcv_ext

stand_in = pytest.mark.skipif(mmcv_ext.is_compiled(), reason="mmcv is compiled")


def random(*shape, device):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(device).requires_grad_()


def assert_same_with_gradients(ours, expected, inputs):
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(out.square().sum(), inputs) for out in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_roi_align(device):
    x, rois = random(2, 3, 9, 11, device=device), torch.tensor([[1, 2.5, 3, 17, 12]], device=device)
    expected = torchvision.ops.roi_align(x, rois, (3, 4), 0.5, 0, aligned=True)
    assert_same_with_gradients(mmcv.ops.RoIAlign((3, 4), 0.5)(x, rois), expected, [x])


def test_deformable_convolution(device):
    x, weight = random(2, 4, 9, 8, device=device), random(6, 2, 3, 3, device=device)
    offset = random(2, 36, 5, 6, device=device)
    geometry = (2, 1), (2, 0), (2, 1)
    expected = torchvision.ops.deform_conv2d(x, offset, weight, None, *geometry)
    ours = mmcv.ops.deform_conv2d(x, offset, weight, *geometry, 2, 2)
    assert_same_with_gradients(ours, expected, [x, offset, weight])


@stand_in
def test_focal_loss(device):
    logits, labels = random(5, 3, device=device), torch.tensor([0, 3, 2, 3, 1], device=device)
    one_hot = torch.nn.functional.one_hot(labels)[:, :3]
    ours = mmcv.ops.sigmoid_focal_loss(logits, labels, 2.0, 0.25, None, "none")
    expected = py_sigmoid_focal_loss(logits, one_hot, reduction="none")
    assert_same_with_gradients(ours, expected, [logits])


def test_nms_and_overlaps(device):
    boxes = torch.tensor([[0.0, 0, 1, 1], [1, 0, 2, 1]], device=device)
    scores = torch.tensor([0.1, 0.9], device=device)
    assert mmcv.ops.nms(boxes, scores, 0.3)[1].tolist() == [1, 0]
    assert mmcv.ops.nms(boxes, scores, 0.3, offset=1)[1].tolist() == [1]
    nested = torch.tensor([[0.0, 0, 2, 2, 0.3], [0, 0, 8, 4, 0]], device=device)
    assert mmcv.ops.nms_rotated(nested, scores, 0.1)[1].tolist() == [1]
    iof = mmcv.ops.box_iou_rotated(nested, nested, mode="iof").flatten().tolist()
    assert iof == pytest.approx([1, 1, 1 / 8, 1], abs=1e-5)


@stand_in
def test_any_other_op_is_named():
    with pytest.raises(UserError, match="softnms"):
        mmcv.ops.soft_nms(torch.ones(1, 4), torch.ones(1))


def test_an_existing_extension_is_left_alone():
    before = sys.modules["mmcv._ext"]
    mmcv_ext.install()
    assert sys.modules["mmcv._ext"] is before


def test_the_runner_s_layout_suits_stock_roi_align(configured):
    extractor = dict(type="SingleRoIExtractor", roi_layer=dict(type="RoIAlign"))
    cfg = configured("demo_text", **{"model.roi_head.bbox_roi_extractor": extractor})
    model, images = MODELS.build(cfg.model).eval(), torch.randn(1, 3, 64, 96)
    rois = torch.tensor([[0.0, 5, 5, 70, 40]])
    expected = model.roi_head.bbox_roi_extractor(model.extract_feat(images)[:1], rois)
    tuning.choose_memory_format(model)
    pooled = model.roi_head.bbox_roi_extractor(model.extract_feat(images)[:1], rois)
    torch.testing.assert_close(pooled, expected, atol=1e-4, rtol=0)
