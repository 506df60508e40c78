"""Stepping an optimiser's equal groups as one."""

from typing import Any

from torch import optim

# Others may keep state in their groups.
_STATELESS_GROUPS = (optim.Adam, optim.AdamW, optim.SGD)


def merge_groups_in_steps(optimizer: Any) -> None:
    """`paramwise_cfg` makes a group of each parameter, and each group costs launches of its own.

    They are merged only while the optimiser steps, so that schedulers and checkpoints see the
    groups that the config describes.
    """
    if type(optimizer) not in _STATELESS_GROUPS or len(optimizer.param_groups) < 2:
        return
    described = []

    def merge(*_: Any) -> None:
        described.append(optimizer.param_groups)
        optimizer.param_groups = _merged(optimizer.param_groups)

    def restore(*_: Any) -> None:
        optimizer.param_groups = described.pop()

    optimizer.register_step_pre_hook(merge)
    optimizer.register_step_post_hook(restore)


def _merged(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    settings: list[dict[str, Any]] = []
    parameters: list[list[Any]] = []
    for group in groups:
        own = {key: value for key, value in group.items() if key != "params"}
        if own not in settings:
            settings.append(own)
            parameters.append([])
        parameters[settings.index(own)] += group["params"]
    return [{**own, "params": joined} for own, joined in zip(settings, parameters, strict=True)]
