"""Score a trained detector: on a dataset's folder, or as a config says.

`test MODEL PATH` needs no config. `test CONFIG MODEL` also writes the benchmark's submission.
Several models are an ensemble.
"""

import argparse
import json
import sys
from pathlib import Path

from gwd_ssc.cli.running import (
    add_run_arguments,
    hide_stack_warnings,
    is_model,
    read_run_config,
    split_models,
)
from gwd_ssc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL... PATH [options]\n       %(prog)s CONFIG MODEL... [options]"
    parser.add_argument("config", metavar="MODEL", help="a .safetensors, .onnx or .pth file")
    parser.add_argument("models", nargs="+", metavar="PATH", help="a dataset, in any format")
    parser.add_argument("--split", help="of the dataset (default: test, or else val)")
    parser.add_argument("--json", action="store_true", help="print what `score --json` does")
    parser.add_argument("--ap", choices=("voc07", "voc12"), help="11 points (default) or all")
    parser.add_argument("--iou", help="the threshold (default: 0.5), or 50:95 for the mean of ten")
    add_run_arguments(parser)
    parser.add_argument("--show-dir", help="with a config: draw the detections into this folder")
    parser.add_argument("--out", help="with a config: write the raw predictions to this .pkl file")


def run(args: argparse.Namespace) -> None:
    if is_model(args.config):
        _test_on_dataset(args)
    else:
        _test_by_config(args)


def _test_on_dataset(args: argparse.Namespace) -> None:
    _, paths, rest = split_models([args.config, *args.models])
    if len(rest) != 1:
        raise UserError("give one dataset after the model, or a config before it")
    if args.show_dir or args.out or args.launcher != "none":
        raise UserError("--show-dir, --out and several ranks need a config before the model")
    hide_stack_warnings()
    from gwd_ssc import data, scoring
    from gwd_ssc.cli.options import parse_options
    from gwd_ssc.inference.model import load_model
    from gwd_ssc.inference.split_scores import default_split, detect_split, protocol_for
    from gwd_ssc.io.memory import reuse_freed_memory

    reuse_freed_memory()
    root, options = Path(rest[0]).expanduser(), parse_options(args.cfg_options)
    label_format = data.detect_format(root)
    name = args.split or default_split(label_format, root)
    models = [load_model(Path(path).expanduser(), None, options, None, args.amp) for path in paths]
    description = models[0].description
    split = data.load_split(label_format, root, name, description.classes)
    if not split.labelled:
        raise UserError(f"{root}: the split {name!r} has no labels, so there is no score")
    protocol = protocol_for(label_format, description.task)
    found = scoring.as_submitted(protocol, detect_split(models, split.records, protocol))
    truth = data.whole_images(split)
    evaluation = scoring.evaluate(protocol, truth, found, split.classes, ap=args.ap, iou=args.iou)
    print(f"Scored {len(truth)} images of the split {name!r}.", file=sys.stderr)
    print(json.dumps(evaluation.result) if args.json else scoring.format_table(evaluation.result))
    if args.work_dir:
        from gwd_ssc.report import write_report

        path = Path(args.work_dir, "test_report.html")
        write_report(
            path, f"{root.name}: {name}", description.losses, evaluation, description.class_scores
        )
        print(f"Wrote {path}", file=sys.stderr)


def _test_by_config(args: argparse.Namespace) -> None:
    if args.split or args.json or args.ap or args.iou:
        raise UserError("--split, --json, --ap and --iou are for `test MODEL PATH`, with no config")
    if args.out and not args.out.endswith((".pkl", ".pickle")):
        raise UserError(f"--out must name a .pkl file, got {args.out}")
    cfg = read_run_config(args)
    from gwd_ssc.deploy.testing import build_test_runner

    if args.amp:
        cfg.test_cfg.fp16 = True
    if cfg.get("log_level") == "WARNING":  # That suits a progress bar, but would hide the score.
        cfg.log_level = "INFO"
    build_test_runner(cfg, args.models, args.show_dir, args.out).test()
