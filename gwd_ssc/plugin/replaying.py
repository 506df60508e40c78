"""Replaying a network's forward and backward passes as CUDA graphs.

A fast GPU finishes a convolution sooner than Python can ask for the next. A graph launches a whole
pass in one call, with the same kernels, and leaves the host free to work on the labels.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from mmdet import models
from mmengine.utils import digit_version
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from gwd_ssc.plugin.timm_backbone import TimmBackbone

# Batches of one shape in a row, before its first capture and before one that replaces another's.
_FIRST_STREAK, _LATER_STREAK = 3, 100
# A graph keeps its memory, so a batch of another shape or a validation needs as much again.
_MOST_MEMORY = 0.4
_PLAIN = ("mobilenet", "resnet", "resnext", "convnext", "efficientnet", "regnet")
# Before this release, a capture fails if another thread uses the device, as NCCL's does.
_CAN_CAPTURE = digit_version(torch.__version__) >= digit_version("2.4.0")


def is_replayable(model: models.BaseDetector) -> bool:
    """A graph repeats what one call did, so no layer may decide anything in Python."""
    backbone = model.backbone
    if type(backbone) is models.ResNet:
        has_known_backbone = not (backbone.with_cp or backbone.dcn or backbone.plugins)
    else:  # Transformers keep caches of their masks and positions.
        has_known_backbone = type(backbone) is TimmBackbone and backbone.name.startswith(_PLAIN)
    has_known_neck = not model.with_neck or type(model.neck) is models.FPN
    talks_to_ranks = any(isinstance(module, nn.SyncBatchNorm) for module in model.modules())
    return _CAN_CAPTURE and has_known_backbone and has_known_neck and not talks_to_ranks


class Replay:
    """Calls `network(images)`, from a graph once the batches keep to one shape.

    What it returns is overwritten by the next call, so each call's backward pass must come first.

    Args:
        model: holds the parameters that `network` uses.
        network: gives tensors and constants, in any nest of tuples and lists.
    """

    def __init__(self, model: nn.Module, network: Callable[[Tensor], Any]) -> None:
        self.network = _AsModule(model, network)
        self.layers = list(model.modules())
        self.weights = dict(self.network.named_parameters())
        self.graph: _Graph | None = None
        self._captured_state: object = None
        self._last_state: object = None
        self._streak = 0

    def __call__(self, images: Tensor) -> Any:
        if not images.is_cuda or not torch.is_grad_enabled():
            return self.network(images)
        state = self._state(images)
        self._streak = self._streak + 1 if state == self._last_state else 1
        self._last_state = state
        is_due = self._streak == (_LATER_STREAK if self.graph else _FIRST_STREAK)
        if state != self._captured_state and is_due and _has_room(images.device):
            self.graph = None  # Its memory is free for the new one.
            self.graph = _Graph(self.network, self.weights, images)
            self._captured_state = state
        if self.graph and state == self._captured_state:
            return self.graph(images)
        return self.network(images)

    def _state(self, images: Tensor) -> object:
        """All that a graph takes for granted. A hook may freeze layers in the middle of a run."""
        return (
            (images.shape, images.stride(), images.dtype, torch.is_autocast_enabled()),
            [layer.training for layer in self.layers],
            [(weight.data_ptr(), weight.requires_grad) for weight in self.weights.values()],
        )


def _has_room(device: torch.device) -> bool:
    _, total = torch.cuda.mem_get_info(device)
    return torch.cuda.max_memory_allocated(device) < _MOST_MEMORY * total


class _AsModule(nn.Module):
    def __init__(self, model: nn.Module, function: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, images: Tensor) -> Any:
        return self.function(images)


class _Graph:
    """Both passes for one shape of batch. A capture runs no kernel, and so changes no statistic."""

    def __init__(self, network: nn.Module, weights: Mapping[str, Tensor], images: Tensor) -> None:
        trained = {name: weight for name, weight in weights.items() if weight.requires_grad}
        # Autograd ties a parameter to the stream that first used it, which no capture may wait
        # for. These are new to it, and share the parameters' memory.
        aliases = {name: weight.detach().requires_grad_() for name, weight in trained.items()}
        self.images = images.clone()
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.forward, capture_error_mode="thread_local"):
            given = torch.func.functional_call(network, aliases, (self.images,))
        self.leaves, self.nest = tree_flatten(given)
        self.places = [place for place, leaf in enumerate(self.leaves) if _has_gradient(leaf)]
        outputs = [self.leaves[place] for place in self.places]
        self.output_gradients = [torch.empty_like(output) for output in outputs]
        with (
            torch.autocast("cuda", enabled=False),
            torch.cuda.graph(self.backward, self.forward.pool(), capture_error_mode="thread_local"),
        ):
            gradients = torch.autograd.grad(
                outputs, list(aliases.values()), self.output_gradients, allow_unused=True
            )
        used = [
            pair for pair in zip(trained.values(), gradients, strict=True) if pair[1] is not None
        ]
        self.weights = [weight for weight, _ in used]
        self.gradients = [gradient for _, gradient in used]
        self.outputs = [output.detach() for output in outputs]

    def __call__(self, images: Tensor) -> Any:
        self.images.copy_(images)
        leaves = list(self.leaves)
        for place, output in zip(self.places, _Replayed.apply(self, *self.weights), strict=True):
            leaves[place] = output
        return tree_unflatten(leaves, self.nest)


def _has_gradient(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.requires_grad


class _Replayed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: _Graph, *weights: Tensor) -> tuple[Tensor, ...]:
        ctx.graph = graph
        graph.forward.replay()
        return tuple(output.detach() for output in graph.outputs)

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        graph = ctx.graph
        for place, gradient in zip(graph.output_gradients, given, strict=True):
            place.copy_(gradient)
        graph.backward.replay()
        # Copies, since a parameter may keep its gradient past the next replay, to add to it.
        return None, *torch._foreach_mul(graph.gradients, 1)
