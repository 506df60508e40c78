"""Registry adapters: `custom_imports = dict(imports=['gwd_ssc.plugin'])` registers them all.

Everything goes into MMEngine's root registries, so bare names resolve under both the mmdet and the
mmrotate scope. The parts of a model also take either scope as a prefix.
"""

import contextlib
import importlib
import importlib.util
import io

from mmengine.registry import MODELS, TASK_UTILS

from gwd_ssc.plugin import mmcv_ext

mmcv_ext.install()


# The engine builds on the parts, so it is imported by name, and last.
_PARTS = ("assigner", "datasets", "load_image", "metric", "packing", "text", "timm_backbone")
_ENGINE = (
    "backbone_weights",
    "best_model",
    "hooks",
    "mining",
    "precision",
    "reporting",
    "runner",
    "stepping",
    "swa",
    "time_budget",
)


def _register() -> None:
    # The text half also serves a plain MMDetection environment.
    has_mmrotate = importlib.util.find_spec("mmrotate") is not None
    # The fork prints a line about its vendor's optional package as each of these is imported.
    with contextlib.redirect_stdout(io.StringIO()):
        importlib.import_module("mmdet.datasets")
        if has_mmrotate:
            importlib.import_module("mmrotate.datasets")
    for name in _PARTS:
        importlib.import_module(f"gwd_ssc.plugin.{name}")
    if has_mmrotate:
        importlib.import_module("gwd_ssc.plugin.oriented")
    for name in _ENGINE:
        importlib.import_module(f"gwd_ssc.engine.{name}")


def _add_scoped_names() -> None:
    """MMEngine looks for "mmrotate.GWDLoss" in that scope's registry alone."""
    for root in MODELS, TASK_UTILS:
        for name, part in root.module_dict.items():
            for scoped in root.children.values():
                if part.__module__.startswith("gwd_ssc.") and name not in scoped.module_dict:
                    scoped.register_module(name, module=part)


_register()
_add_scoped_names()
