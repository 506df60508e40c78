"""Find objects or text in images of any size, and write a file for each image.

Give a model file, or a config and a checkpoint. Several models are an ensemble.
"""

import argparse
import sys
from pathlib import Path

from gwd_ssc.cli.running import add_options_argument, hide_stack_warnings, split_models
from gwd_ssc.errors import UserError
from gwd_ssc.inference.formats import FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .safetensors or .onnx file, or a config")
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="any further models, then images or folders"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--format",
        nargs="+",
        action="extend",
        type=str.lower,
        choices=FORMATS,
        help="default: json",
    )
    parser.add_argument("--min-score", type=float, default=0.0, help="drop detections under this")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    parser.add_argument(
        "--amp",
        action=argparse.BooleanOptionalAction,
        help="bfloat16 or float16; default: only under OpenVINO",
    )
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU, if there is one)")
    add_options_argument(parser, "tiling.sizes=[1024] or model.test_scales=[(720,1280)]")


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from gwd_ssc.inference.naming import find_images, result_names

    config, models, inputs = split_models([args.model, *args.inputs])
    if not inputs:
        raise UserError("give an image or a folder after the model")
    images = find_images(list(map(Path, inputs)), args.out)
    endings = list(dict.fromkeys(args.format or ["json"]))
    targets = [[args.out / f"{name}.{end}" for end in endings] for name in result_names(images)]
    _protect([path for paths in targets for path in paths], images, args.overwrite)

    hide_stack_warnings()
    from gwd_ssc.cli.options import parse_options
    from gwd_ssc.inference.detector import Detector

    flags = {"min_score": args.min_score, "device": args.device, "amp": args.amp}
    flags = {name: value for name, value in flags.items() if value is not None}
    detector = Detector(models, config, options=parse_options(args.cfg_options), **flags)
    failed = found = 0
    layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} images [{elapsed}<{remaining}]"
    interval = 0.2 if sys.stderr.isatty() else 20  # A log keeps every redraw.
    with tqdm(total=len(images), bar_format=layout, mininterval=interval, delay=1) as bar:
        outcomes = detector.stream(images, lambda share: bar.update(min(share, bar.total - bar.n)))
        for outcome, paths in zip(outcomes, targets, strict=True):
            if isinstance(outcome, UserError):
                failed += 1
                bar.write(f"gwd-ssc predict: {outcome}", sys.stderr)
                continue
            found += len(outcome)
            for path in paths:
                outcome.save(path)
    note = f"; {failed} could not be read" if failed else ""
    print(f"{found} detections in {len(images) - failed} images, written to {args.out}{note}")
    return 1 if failed else 0


def _protect(targets: list[Path], images: list[Path], overwrite: bool) -> None:
    existing = [path for path in targets if path.exists()]
    sources = {image.resolve() for image in images} if existing else set()
    for path in existing:
        if path.resolve() in sources:
            raise UserError(f"{path} is an input: choose another --out")
    if existing and not overwrite:
        raise UserError(f"{existing[0]} exists: choose another --out, or add --overwrite")
