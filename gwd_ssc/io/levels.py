"""Pixels of more than 8 bits, as bytes. Training and prediction share this one rule.

Zero is black and the image's brightest value is white, since 11- and 12-bit sensors leave the top
of 16 bits empty. What is negative or not finite is black.
"""

from typing import NamedTuple

import numpy as np


class PixelRule(NamedTuple):
    """The user's choices. None leaves each to the image.

    Attributes:
        bands: one band for grey, or three for red, green and blue, counted from 1.
        limits: the values that become black and white.
    """

    bands: tuple[int, ...] | None = None
    limits: tuple[float, float] | None = None


DEFAULT_RULE = PixelRule()


def brightest(values: np.ndarray) -> float:
    return float(values.max(initial=0, where=np.isfinite(values)))


def to_bytes(values: np.ndarray, top: float | None = None) -> np.ndarray:
    """`top` is the brightest value of the whole image, if `values` are only a part of it."""
    top = brightest(values) if top is None else top
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0).clip(min=0)
    values *= 255 / (top or 1)
    return values.round().astype(np.uint8)
