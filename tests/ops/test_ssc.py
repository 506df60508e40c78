import numpy as np
import pytest
import torch
from scipy.ndimage import correlate

from gwd_ssc.ops import dice_loss, ssc_loss


def reference(p, g, window):
    """Eq. 1 to Eq. 6 for one class of one map."""
    offsets = np.arange(window) - window // 2
    kernel = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * 1.5**2))

    def blur(x):
        return correlate(x, kernel / kernel.sum(), mode="constant")

    up, ug = blur(p), blur(g)
    qp, qg, qpg = blur(p * p) - up * up, blur(g * g) - ug * ug, blur(p * g) - up * ug
    top = (2 * up * ug + 1e-4) * (2 * qpg + 9e-4)
    return 1 - (top / ((up * up + ug * ug + 1e-4) * (qp + qg + 9e-4))).mean()


def maps(size=28):
    generator = torch.Generator().manual_seed(0)
    targets = torch.zeros(3, size, size)
    targets[0, 2:-3, 1:], targets[1] = 1, 1
    return (targets * 4 - 2 + torch.randn(3, size, size, generator=generator)).sigmoid(), targets


@pytest.mark.parametrize("window", [1, 3, 7, 27, 31])
def test_equals_the_equations(device, window):
    probs, targets = maps()
    pairs = list(zip(probs.double().numpy(), targets.double().numpy(), strict=True))
    text = np.mean([reference(p, g, window) for p, g in pairs])
    rest = np.mean([reference(1 - p, 1 - g, window) for p, g in pairs])
    probs, targets = probs.to(device), targets.to(device)
    assert ssc_loss(probs, targets, window).item() == pytest.approx((text + rest) / 2, abs=1e-5)
    assert ssc_loss(probs, targets, window, False).item() == pytest.approx(text, abs=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_changes_nothing(autocast, device, dtype):
    probs, targets = (x.to(device, dtype) for x in maps())
    with autocast(device, dtype):
        loss = ssc_loss(probs, targets)
    assert loss.item() == ssc_loss(probs.float(), targets.float()).item()


@pytest.mark.parametrize("loss", [ssc_loss, dice_loss])
def test_perfect_empty_and_gradcheck(loss):
    probs, targets = maps(6)
    assert loss(targets, targets).item() == pytest.approx(0, abs=1e-6)
    nothing = loss(probs[:0].requires_grad_(), targets[:0])
    assert nothing.item() == 0
    assert nothing.requires_grad
    assert torch.autograd.gradcheck(lambda p: loss(p, targets), probs.double().requires_grad_())


def test_dice_value():
    probs, targets = torch.tensor([[[1, 0.5], [0, 0]]]), torch.tensor([[[1, 0], [1, 0]]])
    assert dice_loss(probs, targets).item() == pytest.approx(1 - 2 / 3.25, abs=1e-4)


def test_an_even_window_is_refused():
    with pytest.raises(ValueError, match="got 4"):
        ssc_loss(*maps(), window=4)
