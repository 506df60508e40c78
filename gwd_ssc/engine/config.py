"""Reading a config, and filling in what it leaves to the data."""

import importlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from gwd_ssc.data import load_split
from gwd_ssc.engine.checkpoints import classes_of, read_checkpoint
from gwd_ssc.errors import UserError
from gwd_ssc.plugin.datasets import DATASET_TYPES

_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """The config with `overrides` (dotted keys) merged, and a `work_dir` named after it."""
    cfg = Config.fromfile(path)
    overrides = dict(overrides or {})
    for key, value in overrides.items():
        # `image_scale=512,512` is read as a list, which mmcv refuses for a size.
        if isinstance(value, list) and isinstance(cfg.get(key), tuple):
            overrides[key] = tuple(value)
    cfg.merge_from_dict(overrides)
    cfg.setdefault("work_dir", str(Path("work_dirs", path.stem)))
    # A missing package should be named as that, not as an unregistered class.
    importlib.import_module(cfg.get("default_scope", "mmdet"))
    return cfg


def sections(node: Any, key: str) -> Iterator[dict[str, Any]]:
    """Every dict within `node` that has `key`."""
    if isinstance(node, dict):
        if key in node:
            yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from sections(child, key)


def complete(cfg: Config) -> None:
    """Replace each "$name" by the top-level setting of that name, and fill `num_classes=None`.

    MMEngine resolves a config's variables as it reads the file, so overriding `data_root` in a
    child config or on the command line would otherwise change nothing. A validation split of None
    turns validation off.
    """
    for key in list(cfg):
        cfg[key] = _substitute(cfg[key], cfg)
    if any(section["split"] is None for section in sections(cfg.get("val_dataloader"), "split")):
        cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
    loaders = [cfg.get(name) for name in _LOADERS]
    datasets = [section for section in sections(loaders, "split") if "type" in section]
    named = cfg.get("dataset_type"), cfg.get("test_dataset_type")
    for dataset in datasets:
        if dataset["type"] not in DATASET_TYPES and dataset["type"] in named:
            raise UserError(f"dataset_type must be one of {', '.join(DATASET_TYPES)}")
        if dataset.get("data_root", "") is None:
            raise UserError("no dataset folder is set: add --cfg-options data_root=FOLDER")
        if isinstance(dataset.get("classes"), str):  # `classes=ship` on the command line.
            dataset["classes"] = [dataset["classes"]]
    datasets = [dataset for dataset in datasets if dataset["type"] in DATASET_TYPES]
    heads = [head for head in sections(cfg.model, "num_classes") if head["num_classes"] is None]
    if heads and datasets:
        classes = datasets[0].get("classes") or _find_classes(cfg, datasets[0])
        for dataset in datasets:
            dataset["classes"] = dataset.get("classes") or list(classes)
        for head in heads:
            head["num_classes"] = len(classes)


def _substitute(node: Any, cfg: Config) -> Any:
    if isinstance(node, dict):
        return {key: _substitute(value, cfg) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return type(node)(_substitute(value, cfg) for value in node)
    if isinstance(node, str) and node.startswith("$") and node[1:] in cfg:
        return _substitute(cfg[node[1:]], cfg)
    return node


def _find_classes(cfg: Config, dataset: dict[str, Any]) -> tuple[str, ...]:
    """The classes in the labels or, when only testing, those that the model was trained on."""
    root = str(dataset["data_root"])
    classes = load_split(DATASET_TYPES[dataset["type"]], root, dataset["split"]).classes
    if cfg.get("load_from") and not cfg.get("train_dataloader"):
        trained = classes_of(read_checkpoint(cfg.load_from)) or classes
        if not {name.casefold() for name in classes} <= {name.casefold() for name in trained}:
            raise wrong_classes(cfg.load_from, trained, classes)
        classes = trained
    if not classes:
        raise UserError(f"{root}: the labels name no class")
    return classes


def wrong_classes(checkpoint: str, trained: tuple[str, ...], wanted: tuple[str, ...]) -> UserError:
    return UserError(
        f"{checkpoint} was trained on the classes {', '.join(trained)}, "
        f"but this dataset has {', '.join(wanted)}"
    )
