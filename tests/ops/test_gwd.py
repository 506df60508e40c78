import math

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from gwd_ssc.ops import gwd_loss, square_angle_loss, squared_gwd

FORMS = [
    (dict(), lambda d2, size: 1 - 1 / (2 + np.sqrt(d2))),
    (dict(fun="log", tau=1), lambda d2, size: 1 - 1 / (1 + np.log1p(d2))),
    (dict(fun="sqrt", tau=None), lambda d2, size: np.sqrt(d2)),
    (dict(fun="log", tau=None), lambda d2, size: np.log1p(d2)),
    (dict(fun="none", tau=0), lambda d2, size: d2),
    (dict(fun="log", tau=None, normalize=True), lambda d2, size: np.log1p(np.sqrt(d2) / size)),
]


def reference(first, second):
    """Eq. 1 and Eq. 3 as the paper prints them."""

    def root(w, h, angle):
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        return turn @ np.diag([w / 2, h / 2]) @ turn.T

    values = []
    for a, b in zip(first.double().numpy(), second.double().numpy(), strict=True):
        r1, r2 = root(*a[2:]), root(*b[2:])
        trace = np.trace(r1 @ r1 + r2 @ r2 - 2 * sqrtm(r1 @ r2 @ r2 @ r1).real)
        values.append(((a[:2] - b[:2]) ** 2).sum() + trace)
    return np.array(values)


@pytest.mark.parametrize(("form", "expected"), FORMS)
@pytest.mark.parametrize("near", [False, True])
def test_equals_the_matrix_square_root(random_boxes, device, form, expected, near):
    a, b = random_boxes(200, 0, 1000, (10, 800)), random_boxes(200, 1, 1000, (10, 800))
    if near:  # Where the trace form has only rounding error left.
        b = a + (b - b.mean(0)) / b.std(0) * torch.tensor([0.1, 0.1, 0.1, 0.1, 1e-3])
    size = (a[:, 2:4].double().prod(1) * b[:, 2:4].double().prod(1)).numpy() ** 0.25
    loss = gwd_loss(a.to(device), b.to(device), **form)
    assert loss.dtype == torch.float32
    np.testing.assert_allclose(loss.cpu(), expected(reference(a, b), size), rtol=1e-5)


def test_upright_boxes_give_eq_5():
    a, b = torch.tensor([1.0, 2, 10, 4, 0]), torch.tensor([4.0, 6, 6, 12, 0])
    assert squared_gwd(a, b).item() == pytest.approx(9 + 16 + (16 + 64) / 4)


@pytest.mark.parametrize("angles", [(-90, 0), (-90, 90), (-45, 135)], ids=["oc", "le90", "le135"])
def test_properties_1_to_3(random_boxes, angles):
    boxes, other = random_boxes(100, 2).double(), random_boxes(100, 3).double()
    boxes[:, 4] = torch.linspace(*angles, 100).deg2rad()
    quarter = torch.tensor([0, 0, 0, 0, math.pi / 2], dtype=torch.float64)
    for same in (boxes[:, [0, 1, 3, 2, 4]] - quarter, boxes - 2 * quarter):
        assert squared_gwd(boxes, same).max() < 1e-18
        torch.testing.assert_close(gwd_loss(same, other), gwd_loss(boxes, other))
    boxes[:, 3] = boxes[:, 2] + 0.01
    torch.testing.assert_close(
        squared_gwd(boxes, boxes - quarter), torch.full((100,), 5e-5).double()
    )


@pytest.mark.parametrize("form", [form for form, _ in FORMS])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_gradients_are_finite_on_degenerate_boxes(autocast, device, form, dtype):
    shapes = [(30, 10, 0.3), (20, 20, 0), (20, 20, 0.7), (1e-7, 2000, 1), (0, 50, 0), (0, 0, 0)]
    boxes = torch.tensor([(500, 500, *shape) for shape in shapes], device=device)
    pred, target = boxes.repeat_interleave(6, 0).to(dtype).requires_grad_(), boxes.repeat(6, 1)
    with autocast(device, dtype):
        loss = gwd_loss(pred, target, **form)
    loss.sum().backward()
    assert loss.dtype == torch.float32
    assert loss.isfinite().all()
    assert pred.grad.isfinite().all()


@pytest.mark.parametrize("form", [form for form, _ in FORMS])
def test_gradcheck_with_squares(random_boxes, form):
    pred, target = random_boxes(8, 4).double(), random_boxes(8, 5).double()
    pred[:4, 3], target[2:6, 3] = pred[:4, 2], target[2:6, 2]
    assert torch.autograd.gradcheck(lambda p: gwd_loss(p, target, **form), pred.requires_grad_())


def test_a_perfect_box_costs_a_half_and_stays(random_boxes):
    pred = random_boxes(5, 6).requires_grad_()
    loss = gwd_loss(pred, pred.detach())
    loss.sum().backward()
    assert loss.tolist() == [0.5] * 5
    assert not pred.grad.any()


@pytest.mark.parametrize("form", [dict(fun="cube"), dict(tau=0.5)])
def test_bad_forms_are_named(form):
    with pytest.raises(ValueError, match=str(*form.values())):
        gwd_loss(torch.ones(1, 5), torch.ones(1, 5), **form)


def test_the_square_term_turns_a_square_that_gwd_leaves_and_has_no_boundary(random_boxes):
    target = torch.tensor([[0, 0, 30, 30, 0.2], [0, 0, 90, 20, 0.2]])
    pred = (target + torch.tensor([0, 0, 0, 0, math.pi / 8])).requires_grad_()
    assert torch.autograd.grad(gwd_loss(pred, target)[0], pred)[0][0, 4] == 0
    losses = square_angle_loss(pred, target)
    assert losses.tolist() == pytest.approx([0.5, 0], abs=1e-6)
    assert torch.autograd.grad(losses[0], pred)[0][0].tolist() == pytest.approx([0, 0, 0, 0, 2])

    a, b = (random_boxes(200, seed, sides=(20, 30)) for seed in (0, 1))
    a_swapped, b_swapped = (
        x[:, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, math.pi / 2]) for x in (a, b)
    )
    for pair in (a_swapped, b), (a, b_swapped):
        assert torch.allclose(square_angle_loss(*pair), square_angle_loss(a, b), atol=1e-5)
