"""Print our speed beside that of stock MMRotate and MMDetection, with the results checked.

Needs a compiled mmcv: `make benchmark DATA=FOLDER` sets one up. See docs/performance.md.
"""

import argparse
import importlib
import os
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

from harness import Inputs, apart

PARTS = (
    "training",
    "stalls",
    "targets",
    "boxes",
    "stock_ops",
    "scoring",
    "tiling",
    "text",
    "text_step",
    "loading",
    "prediction",
    "scaling",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds dota/, icdar2015/ and ssdd/")
    parser.add_argument("--models", nargs="+", type=Path, default=[], help="for `prediction`")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    args = parser.parse_args()
    os.environ["PYTHONWARNINGS"] = "ignore"
    if args.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    print("| work | stock | ours | speed-up | notes |\n|---|---|---|---|---|", flush=True)
    failed = []
    for part in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                apart(print_rows, part, Inputs(args.data, Path(scratch), args.device, args.models))
            except (Exception, SystemExit):  # The other parts are still worth their minutes.
                traceback.print_exc()
                failed.append(part)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def print_rows(part: str, inputs: Inputs) -> None:
    warnings.simplefilter("ignore")
    # The stack logs to standard output, which is for the table.
    with os.fdopen(os.dup(1), "w") as table, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        for row in importlib.import_module(part).rows(inputs):
            print(row, file=table, flush=True)


if __name__ == "__main__":
    main()
