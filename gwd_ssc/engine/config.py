"""Reading a config, and resolving the names in it."""

import copy
import importlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from gwd_ssc.engine import stock_configs
from gwd_ssc.engine.setting_names import check_file, check_overrides
from gwd_ssc.errors import UserError
from gwd_ssc.settings import flatten, unknown_setting

_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)")
_OVERRIDES = "_gwd_ssc_overrides"
_AS_READ = "_gwd_ssc_as_read"
# Users' own words, which may begin with a dollar sign.
_VERBATIM = ("classes", "work_dir")


def load_config(
    path: Path, overrides: Mapping[str, Any] | None = None, any_folder: bool = False
) -> Config:
    """The config with `overrides` (dotted keys) merged, and a `work_dir` named after it.

    A stock config leaves its own dataset for ours if `data_root` is overridden, or `any_folder`.
    """
    cfg = _with_scope(Config.fromfile(path))
    # A missing package should be named as that, not as an unregistered class.
    importlib.import_module(cfg.get("default_scope", "mmdet"))
    importlib.import_module("gwd_ssc.plugin")
    check_file(cfg)
    overrides = dict(overrides or {})
    if stock_configs.is_stock(cfg):
        stock_configs.add_recording(cfg)
        if any_folder or "data_root" in overrides:
            cfg = stock_configs.for_any_folder(cfg)
        vars(cfg)[_AS_READ] = copy.deepcopy(cfg)
    before = cfg.to_dict()
    try:
        cfg.merge_from_dict(overrides)
    except (KeyError, TypeError) as error:
        raise UserError(f"the options do not fit {path}: {error.args[0]}") from None
    settle_overrides(cfg, before)
    check_overrides(before, cfg.to_dict(), list(overrides))
    cfg.setdefault("work_dir", str(Path("work_dirs", path.stem)))
    vars(cfg)[_OVERRIDES] = list(flatten(overrides))
    return cfg


def settle_overrides(cfg: Config, before: Mapping[str, Any]) -> None:
    """Mend what merging options into a config's file leaves, by our tools or by a checkout's."""
    _with_scope(cfg)
    if cfg.get("default_scope") == "mmrotate" and cfg.get("model"):
        cfg.merge_from_dict(stock_configs.lifted_limits(cfg.model, limit=-1))
    for name, value in before.items():
        # `image_scale=512,512` is read as a list, which mmcv refuses for a size.
        is_size = isinstance(value, tuple) or name == "image_scale"  # Which may have said "auto".
        if is_size and isinstance(cfg.get(name), list):
            cfg[name] = tuple(cfg[name])


def _with_scope(cfg: Config) -> Config:
    """Our model bases state a `model_scope`: two bases may not both set `default_scope`."""
    if "model_scope" in cfg:
        cfg.setdefault("default_scope", cfg.model_scope)
    return cfg


def read_config_file(cfg: Config) -> Config:
    """The config as its file has it, before any override. Without a file, the config itself."""
    if _AS_READ in vars(cfg):
        return vars(cfg)[_AS_READ]
    has_file = cfg.filename and Path(cfg.filename).is_file()
    return _with_scope(Config.fromfile(cfg.filename)) if has_file else cfg


def overridden_keys(cfg: Config, in_file: Config) -> set[str]:
    """The dotted keys that the user set on top of the file, by our tools or by a checkout's own."""
    now, before = flatten(cfg.to_dict()), flatten(in_file.to_dict())
    changed = {key for key, value in now.items() if key not in before or before[key] != value}
    return changed.union(vars(cfg).get(_OVERRIDES, ()))


def resolve_references(cfg: Config) -> None:
    """Replace each "$name" by the top-level setting of that name.

    MMEngine resolves a config's variables as it reads the file, so overriding `data_root` in a
    child config or on the command line would otherwise change nothing.
    """
    for key in list(cfg):
        cfg[key] = resolved(cfg, key)


def resolved(cfg: Mapping[str, Any], name: str, path: tuple[str, ...] = ()) -> Any:
    """One top-level setting with no "$name" left in it. `path` is the settings that led to it."""
    if name in path:
        raise UserError(f"the setting {name} stands for itself: {' → '.join([*path, name])}")
    return cfg[name] if name in _VERBATIM else _substituted(cfg[name], cfg, (*path, name))


def _substituted(node: Any, cfg: Mapping[str, Any], path: tuple[str, ...]) -> Any:
    if isinstance(node, dict):
        return {
            key: value if _is_class_list(key, value) else _substituted(value, cfg, path)
            for key, value in node.items()
        }
    if isinstance(node, list | tuple):
        return type(node)(_substituted(value, cfg, path) for value in node)
    reference = _REFERENCE.fullmatch(node) if isinstance(node, str) else None
    if reference is None:
        return node
    if reference[1] not in cfg:
        raise unknown_setting(node, [f"${name}" for name in cfg], where=f"in {path[-1]}, ")
    return resolved(cfg, reference[1], path)


def _is_class_list(key: str, value: Any) -> bool:
    return key == "classes" and isinstance(value, list | tuple)


class SettledConfig(Config):
    """MMEngine formats a run's config again for each checkpoint, at a quarter of a second each."""

    @property
    def pretty_text(self) -> str:
        settings = repr(self.to_dict())
        formatted = self.__dict__.setdefault("_formatted", {})
        if settings not in formatted:
            formatted[settings] = super().pretty_text
        return formatted[settings]
