"""From a config to a runner."""

import copy

from mmengine import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from gwd_ssc.plugin.metric import SavePredictions

_TRAINING = (
    *("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler"),
    *("val_dataloader", "val_cfg", "val_evaluator"),
)


def build_runner(cfg: Config) -> Runner:
    """The config's own runner, or ours for a config that names none."""
    cfg.setdefault("runner_type", "DetectorRunner")
    return RUNNERS.build(cfg)


def build_test_runner(
    cfg: Config, checkpoint: str, show_dir: str | None = None, out: str | None = None
) -> Runner:
    """A runner that can only test, and so needs none of the training data."""
    cfg = copy.deepcopy(cfg)
    cfg.merge_from_dict({**dict.fromkeys(_TRAINING), "load_from": checkpoint, "resume": False})
    if show_dir:
        cfg.default_hooks.visualization.update(draw=True, test_out_dir=show_dir)
    runner = build_runner(cfg)
    if out:
        runner.test_evaluator.metrics.append(SavePredictions(out))
    return runner
