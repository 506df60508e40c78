"""Train a detector on a dataset's folder, with planned settings, or from a config."""

import argparse
import time
from pathlib import Path

from gwd_ssc.cli.running import add_run_arguments, hide_stack_warnings, read_run_config
from gwd_ssc.errors import UserError
from gwd_ssc.shipped import shipped_configs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        metavar="PATH",
        help="a dataset; or a config file, the name of a shipped config, or mmrotate::NAME",
    )
    parser.add_argument(
        "--minutes", type=float, metavar="N", help="the time for the run (default: as it needs)"
    )
    parser.add_argument(
        "--size", choices=("small", "medium", "large"), help="default: by the machine and the time"
    )
    parser.add_argument("--task", choices=("oriented", "text"), help="default: by the labels")
    parser.add_argument("--plan", action="store_true", help="only print a dataset's plan")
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
    started = time.monotonic()
    if _is_dataset(args.config):
        _train_on_dataset(args, started)
    else:
        _train_from_config(args, started)


def _is_dataset(word: str) -> bool:
    """A .yaml or .json file may be a dataset's or a config."""
    path = Path(word).expanduser()
    if word in shipped_configs() or path.suffix == ".py":
        return False
    if path.is_file():
        from gwd_ssc.data.recognising import formats_that_fit

        return bool(formats_that_fit(path))
    return path.is_dir()


def _train_on_dataset(args: argparse.Namespace, started: float) -> None:
    if args.launcher != "none" or args.auto_scale_lr or isinstance(args.resume, str):
        raise UserError(
            "several ranks, --auto-scale-lr and --resume CHECKPOINT need a config: give the "
            "config.py of a planned run, or a recommended config with --cfg-options data_root=PATH"
        )
    hide_stack_warnings()
    from gwd_ssc.cli.options import parse_options
    from gwd_ssc.deploy.folder_training import FolderRun

    options = parse_options(args.cfg_options) | ({"amp": True} if args.amp else {})
    choices = args.minutes, args.size, args.task, args.source, args.work_dir
    folder_run = FolderRun(Path(args.config), *choices, options)
    if args.plan:
        _, lines = folder_run.plan()
        print("\n".join(lines))
        return
    model = folder_run.train(bool(args.resume), args.overwrite, started)
    print(f"The model is {model}, and its report is {model.with_name('report.html')}.")


def _train_from_config(args: argparse.Namespace, started: float) -> None:
    cfg = read_run_config(args)
    if args.size or args.task or args.plan:
        raise UserError("--size, --task and --plan are for a dataset's folder, not for a config")
    from gwd_ssc.engine.building import build_runner

    if args.minutes is not None:
        if "minutes" not in cfg:
            raise UserError("--minutes needs a dataset's folder or a recommended config")
        cfg.minutes = args.minutes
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
    runner = build_runner(cfg)
    runner.started = started
    runner.train()
