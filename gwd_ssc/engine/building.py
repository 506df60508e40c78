"""From a config to a runner."""

from mmengine import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner


def build_runner(cfg: Config) -> Runner:
    """The config's own runner, or ours for a config that names none."""
    cfg.setdefault("runner_type", "DetectorRunner")
    return RUNNERS.build(cfg)
