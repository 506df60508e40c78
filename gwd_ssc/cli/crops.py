"""Draw what SADA feeds the network: crops, the text that counts or is ignored, and text parts.

Each sheet has an image with its crops outlined, a colour a level, and below it each crop:
green text counts, red text is ignored, yellow boxes are positive parts and cyan ones negative.
"""

import argparse
from pathlib import Path

from gwd_ssc.cli.running import add_config_arguments, read_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--out", type=Path, help="default: work_dirs/CONFIG/crops")
    parser.add_argument("--images", type=int, default=8, help="how many images (default: 8)")
    parser.add_argument("--epoch", type=int, default=0, help="whose draw to show (default: 0)")
    parser.add_argument("--negatives", help="also draw the mined crops in this negative_crops.json")


def run(args: argparse.Namespace) -> None:
    cfg = read_config(args.config, args.cfg_options)
    from gwd_ssc.engine.crop_sheets import write_sheets

    out = args.out or Path(cfg.work_dir, "crops")
    count = write_sheets(cfg, out, args.images, args.epoch, args.negatives)
    print(f"Drew the crops of {count} images in {out}")
