"""The active rotating filter of Oriented Response Networks (Zhou et al., 2017), for S2ANet."""

import torch
from torch import Tensor


def active_rotated_filter(weight: Tensor, places: Tensor) -> Tensor:
    """Every rotation of (out, in, orientations, H, W) filters, as a convolution's weight.

    Args:
        places: (orientations, H, W, rotations). Where each rotation puts each of a filter's
            values, counted from 1.

    Returns:
        (out × rotations, in × orientations, H, W).
    """
    outputs, inputs, _, height, width = weight.shape
    sources = _by_rotation(places).argsort(dim=1)
    # With the inputs last, whole rows move at once, and the result has its channels last.
    rows = weight.flatten(2).mT.contiguous()
    rotated = rows.index_select(1, sources.flatten()).view(outputs * len(sources), -1, inputs)
    return rotated.mT.reshape(len(rotated), -1, height, width)


def active_rotated_filter_gradient(gradient: Tensor, places: Tensor) -> Tensor:
    """From the gradient of `active_rotated_filter`'s result, that of its `weight`.

    It gathers, where autograd would scatter several times as slowly.
    """
    orientations, height, width, rotations = places.shape
    outputs, inputs = len(gradient) // rotations, gradient.shape[1] // orientations
    filters = torch.arange(rotations * inputs, device=places.device).view(rotations, inputs, 1)
    columns = filters * (orientations * height * width) + _by_rotation(places)[:, None]
    turned_back = gradient.reshape(outputs, -1).index_select(1, columns.flatten())
    return turned_back.view(outputs, rotations, inputs, orientations, height, width).sum(dim=1)


def _by_rotation(places: Tensor) -> Tensor:
    """(rotations, values of a filter), counted from 0."""
    return places.flatten(0, -2).T.long().contiguous() - 1
