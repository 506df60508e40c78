"""Choosing the crops of one image at one level. A crop is named by its scaled top-left corner."""

import numpy as np

from gwd_ssc.geometry.scales import Size, scaled_size
from gwd_ssc.sada.pyramid import Pyramid

# SNIPER's grid strides of 56 to 59 pixels, as fractions of a 512-pixel crop.
_STRIDES = (56 / 512, 59 / 512)


def positive_crops(
    pyramid: Pyramid, level: int, boxes: np.ndarray, image_size: Size, rng: np.random.Generator
) -> np.ndarray:
    """(K, 2) crops that between them hold all the (N, 4) boxes that are in range at this level.

    Of a box longer than a crop, they hold the middle.
    """
    factor = pyramid.factors(image_size)[level]
    size, side = scaled_size(image_size, factor), pyramid.crop_size
    boxes = (boxes[pyramid.in_range(boxes, image_size)[level]] * factor).clip(0, size * 2)
    excess = (boxes[:, 2:] - boxes[:, :2] - (side - 1)).clip(min=0) / 2
    boxes = boxes + np.hstack([excess, -excess])
    starts = _grid(size, side, rng)
    for axis in (0, 1):
        # A box of nearly a crop's length can fall between the grid's windows.
        missed = ~_holds(starts[axis], side, boxes, axis).any(axis=0)
        own = boxes[missed, axis].astype(int).clip(max=starts[axis][-1])
        starts[axis] = np.concatenate([starts[axis], own])
    return _greedy_cover(starts, side, boxes, 0, rng)


def negative_crops(
    pyramid: Pyramid,
    level: int,
    proposals: np.ndarray,
    positives: np.ndarray,
    image_size: Size,
    more_than: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(K, 2) crops that each hold over `more_than` in-range proposals that no other crop holds.

    `proposals` are (N, 4), in original pixels; `positives` are the level's positive crops.
    """
    factor = pyramid.factors(image_size)[level]
    size, side = scaled_size(image_size, factor), pyramid.crop_size
    counts = pyramid.in_own_range(proposals, image_size)[level]
    boxes = (proposals[counts] * factor).clip(0, size * 2)
    seen = _holds(positives[:, 0], side, boxes, 0) & _holds(positives[:, 1], side, boxes, 1)
    return _greedy_cover(_grid(size, side, rng), side, boxes[~seen.any(axis=0)], more_than, rng)


def _grid(size: Size, side: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Where windows start along x and along y: at a random stride, and against the far edge."""
    low, high = (max(1, round(fraction * side)) for fraction in _STRIDES)
    stride = rng.integers(low, high + 1)
    lasts = (max(length - side, 0) for length in size)
    return [np.append(np.arange(0, last, stride), last) for last in lasts]


def _holds(starts: np.ndarray, side: int, boxes: np.ndarray, axis: int) -> np.ndarray:
    """(windows, boxes): whether the window spans the box along this axis."""
    return (starts[:, None] <= boxes[:, axis]) & (boxes[:, axis + 2] <= starts[:, None] + side)


def _greedy_cover(
    starts: list[np.ndarray], side: int, boxes: np.ndarray, more_than: int, rng: np.random.Generator
) -> np.ndarray:
    """Take the window with the most boxes not yet held, for as long as it has enough."""
    across, down = (_holds(starts[axis], side, boxes, axis).astype(np.float32) for axis in (0, 1))
    crops = []
    while (counts := down @ across.T).max() > more_than:
        # The first of equal windows would always have its text in the bottom right corner.
        fullest = np.argwhere(counts == counts.max())
        row, column = fullest[rng.choice(len(fullest))]
        crops.append((starts[0][column], starts[1][row]))
        rest = across[column] * down[row] == 0
        across, down = across[:, rest], down[:, rest]
    return np.array(crops, dtype=np.int64).reshape(-1, 2)
