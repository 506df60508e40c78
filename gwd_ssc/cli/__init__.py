"""The `gwd-ssc` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from gwd_ssc import __version__
from gwd_ssc.cli.running import INSTALL_HINT
from gwd_ssc.errors import UserError

COMMANDS = (
    "demo",
    "train",
    "test",
    "predict",
    "export",
    "score",
    "check",
    "convert",
    "crops",
    "doctor",
)
STACK = ("torch", "torchvision", "cv2", "mmengine", "mmcv", "mmdet", "mmrotate")
EXTRAS = {"rasterio": "geo", "pyogrio": "geo", "onnx": "onnx", "onnxruntime": "onnx"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gwd-ssc", description="Oriented and text detectors.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        about = module.__doc__ or ""
        command = commands.add_parser(name, help=about.partition("\n")[0], description=about)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        return args.run(args) or 0
    except UserError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if error.name not in (*STACK, *EXTRAS):
            raise
        hint = INSTALL_HINT.replace("train", EXTRAS.get(error.name, "train"))
        message = f"{error.name} is not installed: {hint}"
    print(f"gwd-ssc {args.command}: {message}", file=sys.stderr)
    return 1
