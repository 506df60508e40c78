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
    columns = _for_each_input(sources, inputs).flatten()
    rotated = weight.flatten(1).index_select(1, columns)
    return rotated.view(outputs * len(sources), -1, height, width)


def active_rotated_filter_gradient(gradient: Tensor, places: Tensor) -> Tensor:
    """From the gradient of `active_rotated_filter`'s result, that of its `weight`.

    It gathers, where autograd would scatter several times as slowly.
    """
    orientations, height, width, rotations = places.shape
    outputs, inputs = len(gradient) // rotations, gradient.shape[1] // orientations
    columns = _for_each_input(_by_rotation(places), inputs)
    columns += torch.arange(rotations, device=places.device)[:, None] * columns.shape[1]
    turned_back = gradient.reshape(outputs, -1).index_select(1, columns.flatten())
    return turned_back.view(outputs, rotations, inputs, orientations, height, width).sum(dim=1)


def _by_rotation(places: Tensor) -> Tensor:
    """(rotations, values of a filter), counted from 0."""
    return places.flatten(0, -2).T.long().contiguous() - 1


def _for_each_input(places: Tensor, inputs: int) -> Tensor:
    """Each rotation's places within one filter, as those within `inputs` filters side by side."""
    starts = torch.arange(inputs, device=places.device) * places.shape[1]
    return (starts[:, None] + places[:, None]).flatten(1)
