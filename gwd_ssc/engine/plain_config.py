"""A config for MMRotate's and MMDetection's own tools, which know nothing of our runner."""

import copy
from pathlib import Path

from mmengine import Config

from gwd_ssc.engine.setting_names import RUNNER_KEYS
from gwd_ssc.settings import sections_with

_VISUALIZERS = {"mmrotate": "RotLocalVisualizer", "mmdet": "DetLocalVisualizer"}
_OF_ONE_RUN = ("overwrite", "launcher", "work_dir")


def plain_config_text(resolved: Config) -> str:
    """From a config that `resolve_config` has settled, one file that needs no other."""
    # Any other top-level setting has done its work, and changing it would now do nothing.
    names = [name for name in resolved if name in RUNNER_KEYS and name not in _OF_ONE_RUN]
    cfg = Config({name: copy.deepcopy(resolved[name]) for name in names})
    cfg.resume, cfg.load_from = False, None if cfg.get("resume") else cfg.get("load_from")
    if (cfg.get("visualizer") or {}).get("type") == "Visualizer":
        cfg.visualizer.update(type=_VISUALIZERS[cfg.default_scope], name="visualizer")
    loader = cfg.get("train_dataloader")
    # browse_dataset.py reads until an index fails, and a RepeatDataset's never does.
    if loader and loader.dataset.type == "RepeatDataset" and loader.dataset.times == 1:
        loader.dataset = loader.dataset.dataset
    for step in sections_with(cfg.get("test_dataloader"), "meta_keys"):
        if "exif" in step["meta_keys"]:
            step["type"] = "PackKnownInputs"
    for dataset in sections_with(dict(cfg), "split"):
        dataset["data_root"] = str(Path(dataset["data_root"]).expanduser().absolute())
    return cfg.pretty_text
