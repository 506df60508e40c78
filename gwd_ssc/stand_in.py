"""The module that takes the place of mmcv's compiled ops. `plugin.mmcv_ext` holds what it serves.

It imports nothing slow, since every process that this one spawns installs it too.
"""

import importlib
import importlib.machinery
import multiprocessing
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

NAME = "mmcv._ext"


class StandIn(ModuleType):
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        # mmcv looks every op up as it is imported, so only a call may fail.
        return partial(_call, name)

    def __reduce__(self) -> tuple[Callable[[], "StandIn"], tuple[()]]:
        return install_stand_in, ()


def install_stand_in() -> StandIn:
    """In this process and in those that it spawns, such as the workers of stock `DOTAMetric`."""
    module = StandIn(NAME)
    module.__spec__ = importlib.machinery.ModuleSpec(NAME, loader=None)
    sys.modules[NAME] = module
    # A stock pool takes no initialiser, but a child unpickles these settings before its task.
    vars(multiprocessing.current_process())["_config"][NAME] = module
    return module


def _call(op: str, /, *args: Any, **kwargs: Any) -> Any:
    return importlib.import_module("gwd_ssc.plugin.mmcv_ext").served(op)(*args, **kwargs)
