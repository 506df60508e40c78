"""The `gwd-ssc` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import io
import logging
import sys
from collections.abc import Sequence

from gwd_ssc import __version__
from gwd_ssc.cli.running import INSTALL_HINT
from gwd_ssc.errors import UserError

COMMANDS = (
    *("demo", "train", "test", "predict", "export"),
    *("score", "check", "convert", "crops", "config", "doctor"),
)
STACK = ("torch", "torchvision", "mmengine", "mmcv", "mmdet", "mmrotate", "timm")
EXTRAS = {
    **dict.fromkeys(("rasterio", "pyogrio"), "geo"),
    **dict.fromkeys(("onnx", "onnxscript"), "onnx"),
    **dict.fromkeys(("onnxruntime", "cv2"), "predict"),
}
_INTERRUPTED = 130  # As a shell reports Ctrl-C.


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
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class name need not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.raiseExceptions = False  # On a full disk, each line of a log would print a traceback.
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        print(f"\ngwd-ssc {args.command}: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except UserError as error:
        # A loader's worker sends its error with a traceback in front of the message.
        message = str(error).rpartition(f"{UserError.__module__}.UserError: ")[2].rstrip()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wanted.
        return 1
    except OSError as error:
        message = _file_fault(error)
    except ModuleNotFoundError as error:
        if error.name not in (*STACK, *EXTRAS):
            raise
        hint = INSTALL_HINT.replace("train", EXTRAS.get(error.name, "train"))
        message = f"{error.name} is not installed: {hint}"
    print(f"gwd-ssc {args.command}: {message}", file=sys.stderr)
    return 1


def _file_fault(error: OSError) -> str:
    """Such as a full disk or a read-only folder."""
    cause = error.strerror or str(error).strip().rpartition("\n")[2]
    if isinstance(error, FileExistsError):  # Raised by making a folder.
        cause = "is a file, and a folder is needed"
    name = error.filename2 or error.filename
    return f"{name}: {cause}" if name else cause
