"""The shape similarity constraint (Dai et al., 2021) and the Dice loss it is compared with."""

import math

import torch
from torch import Tensor

from gwd_ssc.ops.boxes import at_least_float32

_EPS1, _EPS2, _SIGMA = 0.01**2, 0.03**2, 1.5


def ssc_loss(probs: Tensor, targets: Tensor, window: int = 3, background: bool = True) -> Tensor:
    """Eq. 1 as a scalar: one minus the mean SSIM of (N, d, d) text maps and of their complements.

    `window` is the odd size of the Gaussian filter; maps are padded with zeros. Without
    `background` only the text maps count, which is the plain SSIM loss. No maps cost 0.
    """
    check_window(window)
    p, g = _upcast(probs, targets)
    if not len(p):
        return p.sum()
    if background:
        p, g = torch.cat([p, 1 - p]), torch.cat([g, 1 - g])
    rows, columns = _filter(p.shape[1], window, p), _filter(p.shape[2], window, p)
    # Half precision would lose the variances.
    with torch.autocast(p.device.type, enabled=False):
        mean_p, mean_g, squares, product = (
            rows @ (x @ columns) for x in (p, g, p * p + g * g, p * g)
        )
    means_product, means_squared = mean_p * mean_g, mean_p**2 + mean_g**2
    brightness = (2 * means_product + _EPS1) / (means_squared + _EPS1)
    structure = (2 * (product - means_product) + _EPS2) / (squares - means_squared + _EPS2)
    return 1 - (brightness * structure).mean()


def dice_loss(probs: Tensor, targets: Tensor) -> Tensor:
    """The mean over (N, d, d) maps of 1 - 2·Σpg / (Σp² + Σg²). No maps cost 0."""
    p, g = _upcast(probs, targets)
    dice = (2 * (p * g).sum((1, 2)) + _EPS1) / ((p * p + g * g).sum((1, 2)) + _EPS1)
    return (1 - dice).sum() / max(len(p), 1)


def check_window(window: int) -> None:
    if window < 1 or window % 2 != 1:
        raise ValueError(f"window must be a positive odd number, got {window}")


def _upcast(probs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    if probs.ndim != 3 or probs.shape != targets.shape:
        shapes = f"{tuple(probs.shape)} and {tuple(targets.shape)}"
        raise ValueError(f"probs and targets must both have shape (N, d, d), got {shapes}")
    probs = at_least_float32(probs)
    return probs, targets.to(probs)


def _filter(size: int, window: int, like: Tensor) -> Tensor:
    """The 1-D Gaussian filter as a band matrix.

    On maps this small a matrix product is much faster than a one-channel convolution, costs the
    same for any window, and is not lowered to TF32 by default as cuDNN's convolutions are.
    """
    radius = window // 2
    total = sum(math.exp(-(step**2) / (2 * _SIGMA**2)) for step in range(-radius, radius + 1))
    cells = torch.arange(size, dtype=like.dtype, device=like.device)
    distance = (cells[:, None] - cells).abs()
    return torch.exp(-(distance**2) / (2 * _SIGMA**2)) * (distance <= radius) / total
