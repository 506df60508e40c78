import math

import numpy as np
import pytest
import shapely
import torch
from shapely import affinity

from gwd_ssc.ops import box_index, rotated_iou, rotated_nms
from gwd_ssc.ops.gaussian_coding import decode_gaussian, encode_gaussian
from gwd_ssc.ops.rotated_iou import differentiable_iou, paired_rotated_iou


def shapes(boxes):
    return np.array(
        [
            affinity.translate(
                affinity.rotate(shapely.box(-w / 2, -h / 2, w / 2, h / 2), t, (0, 0), True), x, y
            )
            for x, y, w, h, t in boxes.tolist()
        ]
    )


def reference_iou(a, b, grid=1e-10):
    a, b = shapes(a)[:, None], shapes(b)[None]
    # Snapping makes GEOS robust where edges coincide.
    shared = shapely.area(shapely.intersection(a, b, grid_size=grid))
    return shared / (shapely.area(a) + shapely.area(b) - shared)


def grid_boxes(count, seed):
    """Small whole numbers and quarter turns: shared edges, corners and centres everywhere."""
    boxes = torch.randint(1, 6, (count, 5), generator=torch.Generator().manual_seed(seed)).float()
    return boxes * torch.tensor([1, 1, 1, 1, math.pi / 4])


@pytest.mark.parametrize("kind", ["random", "grid", "near", "slivers", "far", "tiny"])
def test_iou_equals_shapely(random_boxes, device, kind):
    a, b = random_boxes(70, 0), random_boxes(90, 1)
    if kind == "grid":
        a, b = grid_boxes(70, 0), grid_boxes(90, 1)
    elif kind == "near":
        b = a * (1 + 2e-7 * random_boxes(70, 2, 1, (0, 1)))
    elif kind == "slivers":
        a[:, 2:4] = torch.tensor([1e-3, 2000])
        b = torch.cat([b, a, a + torch.tensor([1e-4, 0, 0, 0, 5e-7])])
    elif kind == "far":
        a[:, :2] += 3e4
        b[:, :2] += 3e4
    elif kind == "tiny":
        a[:, :4] *= 1e-4
        b[:, :4] *= 1e-4
    iou = rotated_iou(a.to(device), b.to(device)).cpu()
    assert (iou > 0.1).any()
    np.testing.assert_allclose(iou, reference_iou(a, b), atol=1e-5)


def test_iou_where_mmcv_fails():
    a = [
        [135.07, 406.72, 7.9445e-7, 1971.1, 1.7708],
        [296.6620178, 458.7388306, 23.5157299, 47.6770020, 0.0015350461],
    ]
    b = [
        [151.008, 436.2173, 302.0159, 313.7347, 3.1184],
        [296.66201, 458.73882, 23.51573, 47.67702, 0.0015350345],
    ]
    sliver, twin = rotated_iou(torch.tensor(a), torch.tensor(b)).diagonal().tolist()
    assert sliver == pytest.approx(2.6e-9, rel=0.05)
    assert twin == pytest.approx(0.999999, abs=2e-6)


def test_boxes_with_no_area_or_no_value_spoil_nothing():
    boxes = torch.tensor([[5, 5, 0, 0, 0], [5, 5, 0, 9, 1], [math.nan] * 5, [5, 5, 4, 2, 1]])
    assert rotated_iou(boxes, boxes).tolist() == torch.diag(torch.tensor([0, 0, 0, 1])).tolist()
    assert rotated_iou(boxes[:0], boxes).shape == (0, 4)
    assert rotated_iou(boxes, boxes[:0]).shape == (4, 0)
    with pytest.raises(ValueError, match=r"\(4, 4\)"):
        rotated_iou(boxes, boxes[:, :4])


def test_the_index_finds_every_touching_pair_in_small_batches(random_boxes, monkeypatch):
    monkeypatch.setattr(box_index, "_BUDGET", 128)
    a, b = (box_index.bounds_of(random_boxes(n, n, 600)) for n in (50, 333))
    found = torch.cat([torch.stack(pair, 1) for pair in box_index.BoxIndex(b).pairs(a)])
    touching = ((a[:, None, :2] <= b[:, 2:]) & (b[:, :2] <= a[:, None, 2:])).all(2)
    assert found.tolist() == touching.nonzero().tolist()


@pytest.mark.parametrize("threshold", [0.0, 0.1, 0.6])
@pytest.mark.parametrize("classes", [1, 3])
def test_nms_equals_the_greedy_loop(random_boxes, device, threshold, classes):
    boxes = random_boxes(400, 3, 500, (10, 60))
    generator = torch.Generator().manual_seed(0)
    scores = torch.randint(50, (400,), generator=generator) / 50  # With ties.
    labels = torch.randint(classes, (400,), generator=generator)
    clash = (reference_iou(boxes, boxes, None) > threshold) & (labels[:, None] == labels).numpy()
    kept = []
    for index in np.argsort(-scores.numpy(), kind="stable"):
        if not clash[index, kept].any():
            kept.append(index)
    groups = labels.to(device) if classes > 1 else None
    assert rotated_nms(boxes.to(device), scores.to(device), threshold, groups).tolist() == kept


def test_nms_on_a_chain_a_crowd_and_nothing():
    chain = torch.tensor([[6.0 * k, 0, 10, 10, 0] for k in range(500)])
    assert rotated_nms(chain, -chain[:, 0], 0.1).tolist() == list(range(0, 500, 2))
    assert rotated_nms(chain[:1].repeat(5000, 1), torch.ones(5000), 0.5).tolist() == [0]
    assert rotated_nms(chain[:0], torch.ones(0), 0.5).tolist() == []


def test_the_gradient_of_iou_is_that_of_finite_differences(random_boxes, device):
    target = random_boxes(200, 1, extent=30).double().to(device)
    pred = random_boxes(200, 2, extent=30).double().to(device)
    pred[:20, 4] = target[:20, 4]  # Parallel edges.
    pred.requires_grad_()
    differentiable_iou(pred, target).sum().backward()
    for column, step in enumerate(1e-7 * torch.eye(5).to(target)):
        ahead, behind = (paired_rotated_iou(pred.detach() + s * step, target) for s in (1, -1))
        torch.testing.assert_close(pred.grad[:, column], (ahead - behind) / 2e-7, atol=1e-5, rtol=0)


def test_iou_has_a_finite_gradient_for_equal_boxes(random_boxes):
    pred = random_boxes(50, 3).requires_grad_()
    iou = differentiable_iou(pred, pred.detach())
    iou.sum().backward()
    assert iou.min() > 0.9999
    assert pred.grad.isfinite().all()


def test_a_rectangle_has_one_gaussian_code_and_comes_back_from_it(random_boxes):
    anchors, boxes = random_boxes(100, 4).double(), random_boxes(100, 5).double()
    swapped = boxes[:, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, torch.pi / 2])
    codes = encode_gaussian(anchors, boxes)
    torch.testing.assert_close(encode_gaussian(anchors, swapped), codes, atol=1e-6, rtol=0)
    assert paired_rotated_iou(decode_gaussian(anchors, codes), boxes).min() > 0.999999
