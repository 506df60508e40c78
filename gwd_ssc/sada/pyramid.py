"""The image pyramid, and which texts count at each of its levels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwd_ssc.geometry.scales import Size, scale_factor


def within(short_edges: np.ndarray, limits: Sequence[float | None]) -> np.ndarray:
    """Which edges lie in [low, high). A `high` of None is no limit."""
    low, high = limits
    return (short_edges >= low) & (short_edges < (math.inf if high is None else high))


@dataclass(frozen=True)
class Pyramid:
    """The defaults are the paper's.

    Attributes:
        scales: (short side, long side) of each level, the finest first.
        ranges: for each level, the short edges of the upright boxes that count there, in
            original pixels.
        crop_size: the side of a crop, in scaled pixels.
        ranges_at: a scale in whose pixels the ranges are instead, so that they suit any image.
    """

    scales: Sequence[Sequence[float]] = ((1400, 2000), (800, 1280), (512, 512))
    ranges: Sequence[Sequence[float | None]] = ((0, 100), (30, 160), (120, None))
    crop_size: int = 512
    ranges_at: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not self.scales or len(self.scales) != len(self.ranges):
            raise ValueError(f"need one range a scale, got {self.scales} and {self.ranges}")
        if sorted(map(max, self.scales), reverse=True) != list(map(max, self.scales)):
            raise ValueError(f"scales must go from the largest to the smallest, got {self.scales}")

    def factors(self, image_size: Size) -> np.ndarray:
        return np.array([scale_factor(image_size, scale) for scale in self.scales])

    def in_own_range(self, boxes: np.ndarray, image_size: Size) -> np.ndarray:
        """(levels, N): whose range holds each of (N, 4) boxes in original pixels."""
        unit = scale_factor(image_size, self.ranges_at) if self.ranges_at else 1
        short_edges = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) * unit
        return np.array([within(short_edges, limits) for limits in self.ranges])

    def in_range(self, boxes: np.ndarray, image_size: Size) -> np.ndarray:
        """(levels, N): where each of (N, 4) boxes in original pixels counts.

        A text that no crop at its own levels can hold whole also counts at the finest level where
        one can, or else at the coarsest.
        """
        boxes = boxes.clip(0, image_size * 2)
        sides = boxes[:, 2:] - boxes[:, :2]
        counts = self.in_own_range(boxes, image_size)
        # A window starts on a whole pixel, so it needs one to spare.
        fits = self.factors(image_size)[:, None] * sides.max(axis=1) <= self.crop_size - 1
        fits[-1] = True
        in_no_crop = np.flatnonzero(~(counts & fits).any(axis=0))
        counts[fits.argmax(axis=0)[in_no_crop], in_no_crop] = True
        return counts
