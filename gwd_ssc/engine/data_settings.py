"""Filling in what a config leaves to its data and its machine."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine import Config

from gwd_ssc import data
from gwd_ssc.data.holdout import held_out_sources
from gwd_ssc.data.recognising import formats_that_fit
from gwd_ssc.engine.config import resolve_references, resolved
from gwd_ssc.engine.named_backbone import use_named_backbone
from gwd_ssc.engine.planned_settings import apply_plan, open_keys, settle_thresholds
from gwd_ssc.errors import UserError
from gwd_ssc.inference.config_keys import class_heads
from gwd_ssc.plugin.datasets import DATASET_TYPES, HELD_OUT, KEPT, load_source
from gwd_ssc.settings import AUTO, sections_with

_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
_ALL = (0, 1)
# The readers for a test set of images alone, by the kind of box.
_UNLABELLED = {"qbox": "dota", "hbox": "labelme"}
_MOST_WORKERS = 8
_FOR_TESTING = ("image_scale", "model.test_scales")


def resolve_config(cfg: Config, model_classes: Sequence[str] | None = None) -> list[str]:
    """Leave nothing in `cfg` for the runner to work out, and say what was chosen.

    Args:
        model_classes: those of the model under test. They stand in for the labels' own.
    """
    notes = _choose_formats(cfg)
    if cfg.get("train_dataloader") and cfg.get("dataset_type") in DATASET_TYPES:
        notes += _choose_splits(cfg)
        notes += _plan(cfg)
    elif left := [key for key in open_keys(cfg) if key in _FOR_TESTING]:
        raise UserError(f"the model does not state its {left[0]}: give it in --cfg-options")
    use_named_backbone(cfg)
    settle_thresholds(cfg)
    if cfg.get("workers") == AUTO:
        cfg.workers = _worker_count()
    resolve_references(cfg)
    if any(part["split"] is None for part in sections_with(cfg.get("val_dataloader"), "split")):
        cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
    _fill_classes(cfg, model_classes)
    return notes


def wrong_classes(model_file: object, trained: Sequence[str], wanted: Sequence[str]) -> UserError:
    return UserError(
        f"{model_file} was trained on the classes {', '.join(trained)}, "
        f"but this dataset has {', '.join(wanted)}"
    )


def _choose_formats(cfg: Config) -> list[str]:
    """Give each `dataset_type` its registered name. It may also be 'auto' or a format's name."""
    prefixes = [""] if cfg.get("train_dataloader") else []
    prefixes += ["test_"] if cfg.get("test_dataloader") else []
    chosen, notes = {}, []
    for prefix in prefixes:
        key = f"{prefix}dataset_type"
        if key not in cfg or f"{prefix}data_root" not in cfg or f"${key}" not in cfg.text:
            continue
        kind, root = resolved(cfg, key), resolved(cfg, f"{prefix}data_root")
        if root is None:
            raise UserError("no dataset folder is set: add --cfg-options data_root=FOLDER")
        if kind == AUTO and not cfg.get("train_dataloader") and _has_no_labels(root):
            kind = _UNLABELLED[cfg.test_dataloader.dataset.get("box_type", "qbox")]
        if kind == AUTO:
            kind = data.detect_format(root)
            notes.append(f"{root} has labels in the format {kind}")
        if kind in data.LABEL_FORMATS:
            kind = data.LABEL_FORMATS[kind].registered
        if kind not in DATASET_TYPES:
            raise UserError(f"{key} must be one of {AUTO}, {', '.join(DATASET_TYPES)}")
        chosen[key] = kind
    cfg.merge_from_dict(chosen)
    return list(dict.fromkeys(notes))


def _has_no_labels(root: str) -> bool:
    folder = Path(root).expanduser()
    return folder.is_dir() and not formats_that_fit(folder)


def _choose_splits(cfg: Config) -> list[str]:
    """Turn `val_split="auto"` into the dataset's own split, a held-out share, or None."""
    if cfg.get("val_split") == cfg.get("train_split") and _subsets_are_unset(cfg):
        cfg.val_subset = HELD_OUT  # Nobody means to validate on the images that they train on.
    if cfg.get("val_split") != AUTO and cfg.get("val_subset") != HELD_OUT:
        return []
    label_format, root = DATASET_TYPES[cfg.dataset_type], resolved(cfg, "data_root")
    splits = data.split_names(label_format, root)
    if cfg.train_split == "train" and "train" not in splits:
        cfg.train_split = next((name for name in ("trainval", ".") if name in splits), "train")
    if (
        cfg.val_split == AUTO
        and cfg.train_split == "train"
        and "val" in splits
        and _subsets_are_unset(cfg)
    ):
        cfg.val_split = "val"
        return ["Validating on the dataset's own validation split"]
    cfg.val_split = cfg.train_split
    if cfg.val_subset != HELD_OUT and not _subsets_are_unset(cfg):
        _complete_subsets(cfg)
        return []
    records = data.load_split(label_format, root, cfg.train_split, class_list(cfg.classes)).records
    held_out = held_out_sources(records)
    if not held_out:
        cfg.val_split = None
        return ["No image can be spared from training, so there is no validation"]
    cfg.train_subset, cfg.val_subset = KEPT, HELD_OUT
    return [f"Validating on {len(held_out)} held-out pictures, spread over the classes"]


def _plan(cfg: Config) -> list[str]:
    if not open_keys(cfg):
        return []
    source = DATASET_TYPES[cfg.dataset_type], resolved(cfg, "data_root")
    classes = class_list(cfg.classes)
    # With the held-out images, as `check` measures it.
    subset = _ALL if cfg.train_subset == KEPT else cfg.train_subset
    training = load_source(*source, cfg.train_split, classes, subset)
    validated = 0
    if cfg.val_split is not None:
        validated = len(load_source(*source, cfg.val_split, classes, cfg.val_subset).records)
    return apply_plan(cfg, training.records, training.classes, validated).lines()


def _subsets_are_unset(cfg: Config) -> bool:
    return tuple(cfg.get("train_subset", ())) == tuple(cfg.get("val_subset", ())) == _ALL


def _complete_subsets(cfg: Config) -> None:
    """Where the user gave one of the two shares, the other is what it leaves."""
    if tuple(cfg.val_subset) == _ALL:
        cfg.val_subset = _larger_remainder(cfg.train_subset)
    elif tuple(cfg.train_subset) == _ALL:
        cfg.train_subset = _larger_remainder(cfg.val_subset)


def _larger_remainder(subset: Sequence[float]) -> Sequence[float] | str:
    if subset == KEPT:
        return HELD_OUT
    start, end = subset
    return (0, start) if start > 1 - end else (end, 1)


def _worker_count() -> int:
    """A GPU needs every core to feed it. On the CPU, the network makes better use of most."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    own_cores = cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    wanted = own_cores - 1 if torch.cuda.is_available() else own_cores // 4
    return max(0, min(wanted, _MOST_WORKERS))


def _fill_classes(cfg: Config, model_classes: Sequence[str] | None) -> None:
    """Give each head with `num_classes=None` their number, and every dataset the same names."""
    parts = sections_with([cfg.get(name) for name in _LOADERS], "split")
    datasets = [part for part in parts if part.get("type") in DATASET_TYPES]
    for dataset in datasets:
        dataset["classes"] = class_list(dataset.get("classes"))
    open_heads = [head for head in class_heads(cfg.model) if head["num_classes"] is None]
    if not (open_heads and datasets):
        return
    classes = datasets[0]["classes"] or _classes_in_labels(cfg, datasets[0], model_classes)
    for dataset in datasets:
        dataset["classes"] = dataset["classes"] or list(classes)
    for head in open_heads:
        head["num_classes"] = len(classes)


def class_list(setting: Any) -> list[str] | None:
    """`classes=ship` on the command line is one word, and `classes=1,2` is numbers."""
    if setting is None:
        return None
    return list(map(str, setting if isinstance(setting, list | tuple) else [setting]))


def _classes_in_labels(
    cfg: Config, dataset: dict[str, Any], model_classes: Sequence[str] | None
) -> Sequence[str]:
    root = str(dataset["data_root"])
    classes = data.load_split(DATASET_TYPES[dataset["type"]], root, dataset["split"]).classes
    if model_classes:
        if not set(folded(classes)) <= set(folded(model_classes)):
            raise wrong_classes(cfg.load_from, model_classes, classes)
        return model_classes
    if not classes:
        raise UserError(f"{root}: the labels name no class")
    return classes


def folded(classes: Sequence[str]) -> list[str]:
    """Class names as they are compared."""
    return [name.casefold() for name in classes]
