"""Faster R-CNN's coding of upright boxes, over any leading axes.

MMDetection's coder uploads its means and deviations in every call, which stalls a GPU.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_MAX_LOG_RATIO = math.log(1000 / 16)


def encode_boxes(
    priors: Tensor, boxes: Tensor, means: Sequence[float], stds: Sequence[float]
) -> Tensor:
    """The (..., 4) deltas that turn each prior into its box."""
    prior_centres, prior_sides = _centres_and_sides(priors)
    centres, sides = _centres_and_sides(boxes)
    shifts = (centres - prior_centres) / prior_sides
    deltas = torch.cat([shifts, (sides / prior_sides).log()], dim=-1)
    columns = zip(deltas.unbind(-1), means, stds, strict=True)
    return torch.stack([(delta - mean) / std for delta, mean, std in columns], dim=-1)


def decode_boxes(
    priors: Tensor, deltas: Tensor, means: Sequence[float], stds: Sequence[float]
) -> Tensor:
    """The (..., 4) boxes that the deltas make of the priors."""
    columns = zip(deltas.unbind(-1), means, stds, strict=True)
    deltas = torch.stack([delta * std + mean for delta, mean, std in columns], dim=-1)
    prior_centres, prior_sides = _centres_and_sides(priors)
    centres = prior_centres + prior_sides * deltas[..., :2]
    halves = prior_sides * deltas[..., 2:].clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO).exp() / 2
    return torch.cat([centres - halves, centres + halves], dim=-1)


def _centres_and_sides(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
