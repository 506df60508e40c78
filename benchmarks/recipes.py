"""Runners for shipped configs on generated scenes, with our parts or with the stock ones."""

import copy
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

OUR_HOOKS = ("finite_loss", "model_file", "report", "swa", "visualization")


def write_scenes(data: Path, size: int, count: int, copies: int = 1) -> None:
    """`data`/aerial and `data`/text. The text has `copies` of each picture, for a long epoch."""
    from gwd_ssc.synthetic import write_aerial, write_text

    write_aerial(data / "aerial" / "train", count, seed=0, size=size)
    write_text(data / "text" / "train", count, seed=0, size=size)
    for labels in sorted((data / "text" / "train").glob("*.json")):
        for number in range(1, copies):
            twin = labels.with_stem(f"{labels.stem}_{number}")
            twin.write_text(labels.read_text().replace(labels.stem, twin.stem))
            shutil.copy(labels.with_suffix(".jpg"), twin.with_suffix(".jpg"))


def runner_for(name: str, stock: bool, data: Path, folder: Path, options: dict[str, Any]) -> Any:
    """It starts from random weights, and neither mines, validates nor saves.

    Both sides read their batches with the same loader.
    """
    from gwd_ssc.cli.running import read_config
    from gwd_ssc.engine.building import build_runner

    cfg = read_config(name, [])
    is_text = "rpn_head" in cfg.model
    settings = {
        "work_dir": str(folder),
        "dataset_type": "LabelMe" if is_text else "DOTAFolder",
        "data_root": str(data / ("text" if is_text else "aerial")),
        "train_split": "train",
        "train_subset": (0, 1),
        "val_split": None,
        "model.backbone.init_cfg": None,
        "default_hooks.checkpoint": {"interval": -1, "save_last": False},
        "optim_wrapper.optimizer.lr": cfg.optim_wrapper.optimizer.lr / 30,  # As in a warm-up.
        "train_cfg.max_epochs": 1000,
        "randomness.seed": 0,
        "log_level": "ERROR",
    }
    if is_text:
        settings |= {"custom_hooks": [], "train_dataloader.dataset.negatives_per_positive": 0}
    else:
        settings |= {"repeats": 1000, "tiling": {"_delete_": True}}
        for head in cfg.model.get("bbox_head_refine", []):
            head["num_classes"] = None
        settings[f"model.bbox_head{'' if 'bbox_head' in cfg.model else '_init'}.num_classes"] = None
    cfg.merge_from_dict(settings | options)
    runner = build_runner(cfg)
    return _stock_runner(runner.cfg, cfg.amp) if stock else runner


def _stock_runner(resolved: Any, amp: bool) -> Any:
    from mmengine.runner import Runner
    from stock import use_stock_parts

    cfg = copy.deepcopy(resolved)
    use_stock_parts(cfg.model)
    for hook in OUR_HOOKS:
        cfg.default_hooks.pop(hook)
    cfg.optim_wrapper.type = "AmpOptimWrapper" if amp else "OptimWrapper"
    cfg.optim_wrapper.optimizer.pop("fused", None)
    return Runner.from_cfg(cfg)


class _Enough(Exception):
    pass


def train_while(runner: Any, around_step: Callable[[Callable[[], None]], bool]) -> None:
    """`around_step` takes each whole step, hooks included, and says whether to go on."""
    loop = runner.train_loop
    run_iter = loop.run_iter

    def step(*args: Any) -> None:
        if not around_step(lambda: run_iter(*args)):
            raise _Enough

    loop.run_iter = step
    with suppress(_Enough):
        runner.train()
