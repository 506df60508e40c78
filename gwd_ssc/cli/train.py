"""Train a detector from a config."""

import argparse

from gwd_ssc.cli.running import add_run_arguments, read_run_config
from gwd_ssc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--resume",
        nargs="?",
        const=True,
        metavar="CHECKPOINT",
        help="go on from this checkpoint, or from the latest in the work folder",
    )
    start.add_argument(
        "--from",
        dest="source",
        metavar="MODEL",
        help="fine-tune this model file or checkpoint; its classes are matched by name",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an earlier run in the work folder"
    )
    parser.add_argument(
        "--auto-scale-lr", action="store_true", help="scale the rate with the total batch size"
    )


def run(args: argparse.Namespace) -> None:
    cfg = read_run_config(args)
    from gwd_ssc.engine.building import build_runner

    if args.amp:
        cfg.amp = True
    if args.overwrite:
        cfg.overwrite = True
    if args.source:
        cfg.resume, cfg.load_from = False, args.source
    if args.resume:
        cfg.resume = True
        cfg.load_from = None if args.resume is True else args.resume
    if args.auto_scale_lr:
        if "base_batch_size" not in cfg.get("auto_scale_lr", {}):
            raise UserError("--auto-scale-lr needs auto_scale_lr.base_batch_size in the config")
        cfg.auto_scale_lr.enable = True
    build_runner(cfg).train()
