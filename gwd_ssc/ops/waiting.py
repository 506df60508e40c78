"""Skipping rows that cannot matter, without stalling a GPU.

The shape of a selection depends on values, so the host has to wait for them. That is free on the
CPU, which gains much from the smaller shape. A GPU would rather work on rows that change nothing.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

# Old versions of torch have no such function, and cannot compile our models.
is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


def waiting_is_free(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu" and not is_compiling()


def rows_covering(mask: Tensor, at_most: int | None = None) -> Tensor:
    """Distinct indices that include every true one of an (N,) mask, and perhaps others.

    `at_most` is a limit on the true ones, where the host knows one.
    """
    if waiting_is_free(mask):
        return mask.nonzero()[:, 0]
    if at_most is None or at_most >= len(mask):
        return torch.arange(len(mask), device=mask.device)
    return mask.byte().sort(descending=True, stable=True).indices[:at_most]


def nonzero_of_chunks(masks: Iterable[Tensor]) -> Tensor:
    """`torch.cat(masks).nonzero()`, with one wait. On the CPU no mask outlives its turn."""
    found, held, rows_done = [], [], 0
    for mask in masks:
        if waiting_is_free(mask):
            indices = mask.nonzero()
            indices[:, 0] += rows_done
            found.append(indices)
            rows_done += len(mask)
        else:
            held.append(mask)
    return torch.cat(held).nonzero() if held else torch.cat(found)


def rows_at_once(tensor: Tensor, row_size: int, *, cpu: int, gpu: int) -> int:
    """Rows in a chunk of about `cpu` or `gpu` elements: one wants its cache, one few launches."""
    elements = cpu if tensor.device.type == "cpu" else gpu
    return max(1, elements // max(1, row_size))
