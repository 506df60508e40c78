"""Running a config: its checks, precision, hooks and runner."""

from gwd_ssc.plugin.engine.building import build_runner, build_test_runner
from gwd_ssc.plugin.engine.config import load_config
from gwd_ssc.plugin.engine.hooks import DrawHook, FiniteLossHook, ModelFileHook, ProgressBarHook
from gwd_ssc.plugin.engine.precision import BFloat16OptimWrapper
from gwd_ssc.plugin.engine.reporting import ReportHook
from gwd_ssc.plugin.engine.runner import DetectorRunner
from gwd_ssc.plugin.engine.swa import SWAHook

__all__ = [
    "BFloat16OptimWrapper",
    "DetectorRunner",
    "DrawHook",
    "FiniteLossHook",
    "ModelFileHook",
    "ProgressBarHook",
    "ReportHook",
    "SWAHook",
    "build_runner",
    "build_test_runner",
    "load_config",
]
