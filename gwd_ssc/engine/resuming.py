"""What makes a stopped run go on as if it had not been, and only on its own data."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.runner import Runner, set_random_seed

from gwd_ssc.engine.checkpoints import stored_config
from gwd_ssc.engine.planned_settings import open_keys, planned_values
from gwd_ssc.errors import UserError
from gwd_ssc.plugin.datasets import load_source
from gwd_ssc.settings import AUTO

# With this share of the images unchanged, the rest are corrections and not another dataset.
_SAME_DATASET = 0.5


def seed_epoch(seed: int, epoch: int, rank: int) -> None:
    """An epoch's random numbers then do not depend on what the process did before it."""
    set_random_seed(int(np.random.SeedSequence([seed, epoch, rank]).generate_state(1)[0]))


def image_fingerprints(metainfo: Mapping[str, Any]) -> list[int]:
    """A number for each training image, from its name and labels but not from where it is kept."""
    if "source" not in metainfo:  # Not one of our datasets.
        return []
    fingerprints = []
    for record in load_source(**metainfo["source"]).records:
        words = ascii([record.id, record.labels]).encode()
        points = b"".join(polygon.tobytes() for polygon in record.polygons)
        fingerprints.append(zlib.crc32(words + points))
    return fingerprints


def check_same_data(
    checkpoint: Mapping[str, Any],
    path: str,
    runner: Runner,
    fingerprints: Sequence[int],
    finished: bool,
) -> None:
    """Some labels may have been corrected, unless the run is `finished` and would not see them."""
    if "fingerprints" in checkpoint:
        then, now = set(checkpoint["fingerprints"]), set(fingerprints)
        unchanged = len(then & now) / max(len(then), len(now)) if then else 1
        is_other = unchanged < (1 if finished else _SAME_DATASET)
    else:  # A checkpoint of version 1 has only the folder, which may since have moved.
        metas = checkpoint["meta"].get("dataset_meta", {}), runner.train_dataloader.dataset.metainfo
        roots = {Path(meta.get("source", {}).get("root", "")).resolve() for meta in metas}
        is_other = finished and len(roots) > 1
    if is_other:
        raise UserError(
            f"{path} was trained on other images or labels. To start from its weights, train into "
            f"another --work-dir with --cfg-options load_from={path}"
        )


def keep_first_subsets(cfg: Config, checkpoint: Mapping[str, Any]) -> None:
    """A run of version 1 held out other images than a new one would, and must go on doing so."""
    subset = checkpoint["meta"].get("dataset_meta", {}).get("source", {}).get("subset")
    is_first_version = "fingerprints" not in checkpoint
    if is_first_version and subset and tuple(cfg.get("train_subset", ())) == (0, 1):
        cfg.train_subset = tuple(subset)
        if cfg.val_split == AUTO and cfg.train_subset == (0, 1):
            cfg.val_split = None


def keep_first_plan(cfg: Config, checkpoint: Mapping[str, Any]) -> None:
    """Planning again might give other scales, since the data or the machine may have changed."""
    if open_keys(cfg) and (first := stored_config(checkpoint)):
        cfg.merge_from_dict(planned_values(cfg, first))


def can_replay_schedule(runner: Runner) -> bool:
    """A schedule that follows the validation score, or several optimisers, must be restored."""
    schedulers = runner.param_schedulers or []
    return isinstance(schedulers, list) and not any(hasattr(s, "need_val_args") for s in schedulers)


def restore_optimizer(runner: Runner, saved: dict[str, Any]) -> None:
    """Take the optimiser's state from a checkpoint, and its rates and options from the config."""
    groups = [dict(group) for group in runner.optim_wrapper.param_groups]
    runner.optim_wrapper.load_state_dict(saved)
    for loaded, configured in zip(runner.optim_wrapper.param_groups, groups, strict=True):
        loaded.update(configured)


def replay_schedule(runner: Runner) -> None:
    """Bring the config's schedule to the current step. The stored one may end sooner."""
    schedulers = runner.param_schedulers or []
    steps_an_epoch = len(runner.train_dataloader)
    for step in range(1, runner.iter + 1):
        for scheduler in schedulers:
            if not scheduler.by_epoch:
                scheduler.step()
        for scheduler in schedulers:
            if scheduler.by_epoch and step % steps_an_epoch == 0:
                scheduler.step()
