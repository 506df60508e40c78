"""From a config to a runner."""

import copy
from collections.abc import Sequence

from mmengine import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from gwd_ssc.engine.config import sections, wrong_classes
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
    cfg: Config,
    checkpoint: str | Sequence[str],
    show_dir: str | None = None,
    out: str | None = None,
) -> Runner:
    """A runner that can only test, and so needs none of the training data.

    Several checkpoints are tested as an ensemble.
    """
    cfg = copy.deepcopy(cfg)
    cfg.merge_from_dict({**dict.fromkeys(_TRAINING), "load_from": None, "resume": False})
    if show_dir:
        cfg.default_hooks.visualization.update(draw=True, test_out_dir=show_dir)
    paths = [checkpoint] if isinstance(checkpoint, str) else checkpoint
    if len(paths) == 1 and not paths[0].lower().endswith(".onnx"):
        cfg.load_from = paths[0]
        runner = build_runner(cfg)
    else:
        runner = _ensemble_runner(cfg, paths)
    if out:
        runner.test_evaluator.metrics.append(SavePredictions(out))
    return runner


def _ensemble_runner(cfg: Config, paths: Sequence[str]) -> Runner:
    # These modules import this package.
    from gwd_ssc.deploy.ensemble import Ensemble
    from gwd_ssc.deploy.loading import load_member

    ensemble = Ensemble([load_member(path, cfg) for path in paths])
    if any(head["num_classes"] is None for head in sections(cfg.model, "num_classes")):
        cfg.classes = list(ensemble.classes)
    runner = build_runner(cfg)
    wanted = tuple(runner.test_dataloader.dataset.metainfo["classes"])
    if list(map(str.casefold, wanted)) != list(map(str.casefold, ensemble.classes)):
        raise wrong_classes(paths[0], ensemble.classes, wanted)
    runner.model = runner.wrap_model(None, ensemble)
    return runner
