"""Putting stored weights into a network."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from gwd_ssc.engine.data_settings import folded
from gwd_ssc.errors import UserError

# The layers that have rows for each class, by the name that MMDetection's heads give them.
# A dense head repeats all the classes for each anchor, and `fc_cls` ends with the background.
_FOR_EACH_ANCHOR = ("retina_cls", "conv_cls", "atss_cls", "gfl_cls", "rtm_cls", "conv_logits")
_THEN_BACKGROUND = ("fc_cls",)
_A_BLOCK_EACH = ("fc_reg",)


def missing_weights(module: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """The module's tensors that `weights` lacks, or has in another shape."""
    return [
        name
        for name, value in module.state_dict().items()
        if not name.endswith("num_batches_tracked")
        and (name not in weights or weights[name].shape != value.shape)
    ]


def mismatch_text(names: Sequence[str]) -> str:
    return f"{len(names)} tensors are missing, extra or of another shape, such as {names[0]}"


def load_all_weights(model: nn.Module, weights: Mapping[str, Tensor], source: object) -> None:
    """For testing and resuming, which need exactly this network's weights."""
    extra = sorted(weights.keys() - model.state_dict())
    if wrong := missing_weights(model, weights) + extra:
        raise UserError(f"{source} does not fit the model: {mismatch_text(wrong)}")
    model.load_state_dict(weights, strict=False)


def load_fitting_weights(
    model: nn.Module, weights: Mapping[str, Tensor], source: object
) -> list[str]:
    """For fine-tuning, which needs the backbone's. Returns the tensors that start afresh."""
    fresh = missing_weights(model, weights)
    if wrong := [name for name in fresh if name.startswith("backbone.")]:
        raise UserError(f"{source} does not fit the model: {mismatch_text(wrong)}")
    model.load_state_dict({k: v for k, v in weights.items() if k not in fresh}, strict=False)
    return fresh


def match_classes(
    model: nn.Module, weights: Mapping[str, Tensor], trained: Sequence[str], wanted: Sequence[str]
) -> dict[str, Tensor]:
    """`weights` for the classes `trained`, rearranged by name for a model of the classes `wanted`.

    A new class keeps the model's own first weights. A lone class may change its name.
    """
    old_names, new_names = folded(trained), folded(wanted)
    if old_names == new_names or len(old_names) == len(new_names) == 1:
        return dict(weights)
    sources = {
        new: old_names.index(name) for new, name in enumerate(new_names) if name in old_names
    }
    matched, fresh = dict(weights), model.state_dict()
    for name in _class_tensors(model, len(wanted)):
        if name in weights:
            matched[name] = _rearranged(
                name, weights[name], fresh[name].cpu(), sources, len(trained), len(wanted)
            )
    return matched


def _class_tensors(model: nn.Module, count: int) -> list[str]:
    names = []
    for path, head in model.named_modules():
        if getattr(head, "num_classes", None) != count or path.startswith("rpn_head"):
            continue
        layers = [*_THEN_BACKGROUND]
        layers += [] if getattr(head, "class_agnostic", False) else _FOR_EACH_ANCHOR
        layers += [] if getattr(head, "reg_class_agnostic", True) else _A_BLOCK_EACH
        names += [f"{path}.{name}" for name in head.state_dict() if name.split(".")[0] in layers]
    return names


def _rearranged(
    name: str,
    old: Tensor,
    fresh: Tensor,
    sources: Mapping[int, int],
    old_count: int,
    new_count: int,
) -> Tensor:
    """`fresh`, with the rows of each class in `sources` taken from that class's rows in `old`."""
    layers = set(name.split("."))
    if layers & set(_THEN_BACKGROUND) and len(fresh) == new_count + 1:
        sources = {**sources, new_count: old_count}
        old_count, new_count = old_count + 1, new_count + 1
    if len(old) * new_count != len(fresh) * old_count or old.shape[1:] != fresh.shape[1:]:
        return old  # More than the classes differ, so it will not fit.
    repeats = 1 if layers & set(_A_BLOCK_EACH) else len(fresh) // new_count
    result = fresh.clone(memory_format=torch.contiguous_format)
    by_class = result.view(repeats, new_count, -1)
    by_class[:, list(sources)] = old.reshape(repeats, old_count, -1)[:, list(sources.values())].to(
        result
    )
    return result
