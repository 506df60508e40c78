"""Say which stack, ops and devices are here, and what is wrong with them."""

import argparse
import importlib.metadata
import importlib.util
import platform
import shutil
import sys
from collections.abc import Iterator

from gwd_ssc import __version__
from gwd_ssc.cli.running import INSTALL_HINT, hide_stack_warnings

# Module: the distributions that can provide it. Any two of them overwrite each other's files.
_STACK = {
    "torch": ["torch"],
    "torchvision": ["torchvision"],
    "mmengine": ["onedl-mmengine", "mmengine", "mmengine-lite"],
    "mmcv": ["onedl-mmcv", "mmcv", "mmcv-lite", "mmcv-full"],
    "mmdet": ["onedl-mmdetection", "mmdet"],
    "mmrotate": ["onedl-mmrotate", "mmrotate"],
}
# Part of an import error: its cure.
_CURES = {
    "libGL": "uninstall both OpenCV wheels, and install 'opencv-python-headless<4.13' alone",
    "from 'collections'": "in mmrotate's refine_single_stage.py, import it from collections.abc",
    "torchvision::": "torchvision was built for another torch: install the two together",
    "undefined symbol": "a compiled op was built for another torch: reinstall its package",
    "incompatible": "these releases reject each other: install one stack in a new environment",
}

Finding = tuple[bool, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    print(f"gwd_ssc {__version__}, Python {platform.python_version()} ({sys.executable})")
    healthy = True
    for check in (_packages, _plugin, _devices):
        for good, text in check():
            print(f"  {'ok     ' if good else 'PROBLEM'} {text}", flush=True)
            healthy &= good
        if not healthy:  # Each check needs those before it.
            return 1
    return 0


def _packages() -> Iterator[Finding]:
    missing = []
    for module, names in _STACK.items():
        found = [
            f"{n} {d.version}" for n in names for d in importlib.metadata.distributions(name=n)
        ]
        found = list(dict.fromkeys(found))
        if not importlib.util.find_spec(module):
            missing.append(module)
        elif len(found) > 1:
            yield False, f"{' and '.join(found)} overwrite each other: uninstall both, install one"
        else:
            yield True, found[0] if found else f"{module}, from a source folder"
    if missing:
        yield False, f"{', '.join(missing)} missing, so it cannot train: {INSTALL_HINT}"


def _plugin() -> Iterator[Finding]:
    hide_stack_warnings()
    try:
        from gwd_ssc.plugin import mmcv_ext
    except Exception as error:  # Whatever it is, it is the diagnosis.
        cures = [cure for sign, cure in _CURES.items() if sign in str(error)]
        yield False, "; ".join([f"the stack does not import: {error}", *cures])
        return
    if not mmcv_ext.is_compiled():
        yield True, f"mmcv is not compiled; gwd_ssc serves {', '.join(mmcv_ext.SERVED)}"
    else:
        yield True, "mmcv has its compiled ops"


def _devices() -> Iterator[Finding]:
    import torch

    from gwd_ssc.engine.precision import cpu_has_bfloat16
    from gwd_ssc.engine.self_test import failed_ops

    amp = "native, so --amp is faster" if cpu_has_bfloat16() else "not found, so --amp may be slow"
    devices = {"cpu": f"{torch.get_num_threads()} threads, bfloat16 {amp}"}
    if torch.cuda.is_available():
        for index in range(torch.cuda.device_count()):
            devices[f"cuda:{index}"] = torch.cuda.get_device_name(index)
    for device, about in devices.items():
        failures = failed_ops(device)
        yield not failures, f"{device} ({about}): {'; '.join(failures) or 'every op works'}"
    if not torch.cuda.is_available():
        why = "this torch has no CUDA" if torch.version.cuda is None else "none is visible to torch"
        driver = " (nvidia-smi is installed, so check the driver)" * bool(
            shutil.which("nvidia-smi")
        )
        yield True, f"no GPU: {why}{driver}"
