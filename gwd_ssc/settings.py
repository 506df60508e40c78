"""Nested settings, and the dotted keys such as 'model.test_cfg.score_thr' that name them."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from gwd_ssc.errors import UserError

AUTO = "auto"  # A setting that is left to the data and the machine.


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Every value that is not itself a dict, under its dotted key."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat.update({f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()})
        else:
            flat[key] = value
    return flat


def merged(settings: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `settings` with each dotted key of `options` set. A dict is merged key by key."""
    result = copy.deepcopy(dict(settings))
    for key, value in flatten(options).items():
        *parents, name = key.split(".")
        section: Any = result
        for parent in parents:
            if isinstance(section, list):
                section = section[int(parent)]
                continue
            if section.get(parent) is None:
                section[parent] = {}
            section = section[parent]
        section[name] = value
    return result


def is_within(key: str, sections: Iterable[str]) -> bool:
    """Whether `key` is one of the dotted keys `sections`, or lies inside one."""
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def sections_with(node: Any, key: str) -> Iterator[dict[str, Any]]:
    """Every dict within `node` that has `key`."""
    if isinstance(node, dict):
        if key in node:
            yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from sections_with(child, key)


def nearest_key(key: str, known: Iterable[str], cutoff: float = 0) -> str | None:
    """The known key that `key` most likely stands for: `lr` may be 'optimizer.lr'."""
    known = list(known)
    # Of keys that end alike, the shallowest is the likeliest, and training's comes first.
    by_likelihood = sorted(known, key=lambda name: (name.count("."), "train" not in name))
    depth = key.count(".") + 1
    by_ending: dict[str, str] = {}
    for name in by_likelihood:
        by_ending.setdefault(".".join(name.split(".")[-depth:]), name)
    matches = get_close_matches(key, by_ending, n=1, cutoff=cutoff)
    return by_ending[matches[0]] if matches else None


def unknown_setting(key: str, known: Iterable[str], where: str = "") -> UserError:
    nearest = nearest_key(key, known)
    return UserError(f"{where}{key} is not a setting here; the nearest is {nearest}")
