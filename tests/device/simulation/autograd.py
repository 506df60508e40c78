"""Backward passes on the device. torch's own engine would ask the driver for streams."""

import graphlib
from collections import defaultdict

import torch
from torch.autograd.function import BackwardCFunction

from simulation.tensors import GPU


@torch.no_grad()
def backward(loss):
    """`loss.backward()`."""
    _propagate(loss, stop_at=None)


@torch.no_grad()
def grad(loss, leaf, upstream=None):
    """`torch.autograd.grad(loss, leaf, upstream)` for one leaf."""
    return (_propagate(loss, stop_at=leaf, upstream=upstream),)


def _propagate(loss, stop_at, upstream=None):
    pending = defaultdict(dict)  # For each node, the gradients of its outputs by position.
    pending[loss.grad_fn][loss.output_nr] = torch.ones_like(loss) if upstream is None else upstream
    for node in _from_loss_to_leaves(loss.grad_fn):
        arrived = pending.pop(node, None)
        if not arrived:
            continue
        if stop_at is not None and hasattr(node, "variable"):
            if node.variable is stop_at:
                return arrived[0]
            continue
        for (child, position), gradient in _differentiate(node, arrived):
            if child is not None and gradient is not None:
                expected = child._input_metadata[position]
                gradient = gradient.sum_to_size(expected.shape).to(expected.dtype)
                earlier = pending[child].get(position)
                pending[child][position] = gradient if earlier is None else earlier + gradient
    return None


def _from_loss_to_leaves(root):
    consumers, nodes = {root: []}, [root]
    for node in nodes:
        for child, _ in node.next_functions:
            if child is None:
                continue
            if child not in consumers:
                nodes.append(child)
            consumers.setdefault(child, []).append(node)
    return graphlib.TopologicalSorter(consumers).static_order()


def _differentiate(node, arrived):
    """Pairs of an edge out of `node` and the gradient that goes along it."""
    edges, outputs = node.next_functions, node._input_metadata
    if not isinstance(node, BackwardCFunction):
        gradients = _as_tuple(node(*map(arrived.get, range(len(outputs)))))
        return zip(edges, gradients, strict=False)

    # A function written in Python gets zeros for its unused outputs, and answers for every
    # argument, though only its tensors have edges.
    given = [
        arrived[position] if position in arrived else _zeros(output)
        for position, output in enumerate(outputs)
    ]
    gradients = _as_tuple(node.apply(*given))
    needed = [one for one, needs in zip(gradients, node.needs_input_grad, strict=False) if needs]
    return zip([edge for edge in edges if edge[0] is not None], needed, strict=True)


def _zeros(output):
    return torch.zeros(output.shape, dtype=output.dtype, device=GPU)


def _as_tuple(value):
    return value if isinstance(value, tuple) else (value,)
