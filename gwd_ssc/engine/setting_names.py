"""Refusing settings that nothing would read. MMEngine accepts any key, and ignores those."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config, DefaultScope, registry
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from gwd_ssc.settings import flatten, nearest_key, unknown_setting

RUNNER_KEYS = (
    *(name for name in inspect.signature(Runner).parameters if name != "cfg"),
    *("runner_type", "custom_imports", "compile", "sync_bn", "find_unused_parameters"),
    *("model_wrapper_cfg", "activation_checkpointing", "efficient_conv_bn_eval"),
    *("amp", "overwrite", "classes", "model_scope", "tile_size"),
    *("backbone", "plan"),
)
# The keys of sections that have no `type` whose signature would list them.
_SECTION_KEYS = {
    "tiling": ("sizes", "overlap", "above", "cache_dir", "workers"),
    "pixels": ("bands", "limits"),
    "randomness": ("seed", "diff_rank_seed", "deterministic"),
    "auto_scale_lr": ("enable", "base_batch_size"),
    **dict.fromkeys(
        ("train_dataloader", "val_dataloader", "test_dataloader"),
        (*inspect.signature(DataLoader).parameters, "num_batch_per_epoch"),
    ),
}
# MMEngine takes these out of a section before it builds it.
_BUILDER_KEYS = (
    "_delete_",
    "_scope_",
    "priority",
    "constructor",
    "paramwise_cfg",
    "convert_to_iter_based",
)
_REGISTRIES = (
    *(registry.MODELS, registry.TASK_UTILS, registry.HOOKS, registry.LOOPS, registry.TRANSFORMS),
    *(registry.OPTIM_WRAPPERS, registry.OPTIMIZERS, registry.PARAM_SCHEDULERS),
    *(registry.METRICS, registry.DATASETS, registry.DATA_SAMPLERS),
)
_ALIKE = 0.8  # How alike two names are if one is a slip for the other.


def check_overrides(
    before: Mapping[str, Any], after: Mapping[str, Any], keys: Sequence[str]
) -> None:
    """Refuse those of the dotted `keys` that the config, which they changed, has no use for."""
    in_use = _settings_in_use(after)
    known = [*in_use, *flatten({name: before[name] for name in in_use if name in before})]
    with DefaultScope.overwrite_default_scope(after.get("default_scope")):
        for key in keys:
            if key.partition(".")[0] not in in_use:
                raise unknown_setting(key, known)
            check_nested_key(key, before, after)


def check_nested_key(key: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    """Refuse a new key that its section cannot take, or that is a slip for one that it has."""
    old: Any = before
    new: Any = after
    steps = key.split(".")
    for depth, name in enumerate(steps):
        if isinstance(old, list | tuple) and name.isdigit():
            old, new = old[int(name)], new[int(name)]
        elif isinstance(old, Mapping) and name in old and name in (new or ()):
            old, new = old[name], new[name]
        elif depth and isinstance(old, Mapping) and isinstance(new, Mapping):
            section = ".".join(steps[:depth])
            names, is_complete = _names_in(section, new)
            names = [*old, *names]
            is_slip = nearest_key(name, names, _ALIKE) is not None
            if name not in (*names, *_BUILDER_KEYS) and (is_complete or is_slip):
                nearby = [*names, *flatten(old)]
                raise unknown_setting(name, nearby, where=f"in {section}, ")
            return
        else:
            return


def check_file(cfg: Config) -> None:
    """Refuse a variable of a config of ours that nothing reads and that looks like a setting."""
    path = Path(cfg.filename)
    if cfg.get("runner_type") != "DetectorRunner" or path.suffix != ".py":
        return
    settings = cfg.to_dict()
    in_use = _settings_in_use(settings)
    known = [*in_use, *flatten({name: settings[name] for name in in_use if name in settings})]
    names = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Name)]
    read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    for node in names:
        is_unused = node.id in settings and node.id not in (*in_use, *read)
        # `cfg.text` has the bases too. What a base defines, its other children may use.
        is_own = len(re.findall(rf"(?m)^{node.id} *=", cfg.text)) == 1
        is_referenced = f"${node.id}" in cfg.text
        if is_unused and is_own and not is_referenced and nearest_key(node.id, known, _ALIKE):
            raise unknown_setting(node.id, known, where=f"{path}:{node.lineno}: ")


def _settings_in_use(settings: Mapping[str, Any]) -> list[str]:
    """The top-level names that the runner reads, directly or through a "$name"."""
    in_use = list(RUNNER_KEYS)
    for name in in_use:
        referenced = [word[1:] for word in _strings(settings.get(name)) if word.startswith("$")]
        in_use += [new for new in dict.fromkeys(referenced) if new not in in_use]
    return in_use


def _strings(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, Mapping | list | tuple):
        for child in node.values() if isinstance(node, Mapping) else node:
            yield from _strings(child)


def _names_in(section: str, settings: Mapping[str, Any]) -> tuple[list[str], bool]:
    """The keys that a section is known to take, and whether those are all."""
    if section in _SECTION_KEYS:
        return list(_SECTION_KEYS[section]), True
    kind = settings.get("type")
    classes = (one.get(kind) for one in _REGISTRIES) if isinstance(kind, str) else ()
    built = next(filter(inspect.isclass, classes), None)
    if built is None:
        return [], False
    names = []
    for base in built.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        names += [one.name for one in parameters if one.kind is not one.VAR_KEYWORD]
        if not any(one.kind is one.VAR_KEYWORD for one in parameters):
            return names, True
    return names, False
