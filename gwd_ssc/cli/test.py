"""Score a trained detector and write the benchmark's submission."""

import argparse

from gwd_ssc.cli.running import add_run_arguments, read_run_config
from gwd_ssc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help="model.safetensors, an .onnx file or a .pth checkpoint; several are an ensemble",
    )
    parser.add_argument("--show-dir", help="draw the detections into this folder")
    parser.add_argument("--out", help="also write the raw predictions to this .pkl file")


def run(args: argparse.Namespace) -> None:
    if args.out and not args.out.endswith((".pkl", ".pickle")):
        raise UserError(f"--out must name a .pkl file, got {args.out}")
    cfg = read_run_config(args)
    from gwd_ssc.deploy.testing import build_test_runner

    if args.amp:
        cfg.test_cfg.fp16 = True
    if cfg.get("log_level") == "WARNING":  # That suits a progress bar, but would hide the score.
        cfg.log_level = "INFO"
    build_test_runner(cfg, args.models, args.show_dir, args.out).test()
