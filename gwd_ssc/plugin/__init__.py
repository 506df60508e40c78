"""Registry adapters: `custom_imports = dict(imports=['gwd_ssc.plugin'])` registers them all.

Everything goes into MMEngine's root registries, so bare names resolve under both the mmdet and the
mmrotate scope.
"""

import contextlib
import importlib
import importlib.util
import io

from gwd_ssc.plugin import mmcv_ext

mmcv_ext.install()


def _register() -> None:
    stacks, ours = ["mmdet"], ["assigner", "backbone", "datasets", "metric", "engine", "text"]
    # The text half also serves a plain MMDetection environment.
    if importlib.util.find_spec("mmrotate"):
        stacks.append("mmrotate")
        ours.append("oriented")
    # The fork prints a line about its vendor's optional package as each of these is imported.
    with contextlib.redirect_stdout(io.StringIO()):
        for name in stacks:
            importlib.import_module(f"{name}.datasets")
    for name in ours:
        importlib.import_module(f"{__name__}.{name}")


_register()
