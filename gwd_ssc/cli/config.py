"""Print a config with nothing left to resolve, for MMRotate's and MMDetection's own tools."""

import argparse
import sys
from contextlib import redirect_stdout

from gwd_ssc.cli.running import add_config_arguments, read_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)


def run(args: argparse.Namespace) -> None:
    # What is printed is to be saved as a file, so the stack's own lines must not get into it.
    with redirect_stdout(sys.stderr):
        cfg = read_config(args.config, args.cfg_options)
        from gwd_ssc.engine.data_settings import resolve_config
        from gwd_ssc.engine.plain_config import plain_config_text

        for note in resolve_config(cfg):
            print(note)
        text = plain_config_text(cfg)
    print(text, end="")
