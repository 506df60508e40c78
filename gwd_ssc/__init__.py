"""Oriented-object and scene-text detectors for MMRotate and MMDetection.

Importing this package is cheap. `gwd_ssc.plugin` registers everything that configs name.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gwd_ssc.errors import UserError

if TYPE_CHECKING:
    from gwd_ssc.deploy.folder_training import train
    from gwd_ssc.inference.detector import Detector
    from gwd_ssc.inference.result import Result

__version__ = "0.2.0"
__all__ = ["Detector", "Result", "UserError", "train"]
_MODULES = {
    "Detector": "inference.detector",
    "Result": "inference.result",
    "train": "deploy.folder_training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
