"""Report what a dataset holds and every bad label in it, and draw the labels on a few images.

Exits with 1 if there is a fault, which is anything that would stop training.
"""

import argparse
from pathlib import Path

from gwd_ssc.data.label_formats import AUTO, LABEL_FORMATS

_TRAINING_SPLITS = ("train", "trainval", ".")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FORMAT] PATH [options]"
    # `run` tells which word is which. An optional first one would bar options between the two.
    parser.add_argument(
        "first", metavar="PATH", help="a dataset's folder, a data.yaml or an export's file"
    )
    parser.add_argument(
        "second",
        nargs="?",
        metavar="FORMAT",
        help=f"before PATH, where the files do not tell it: {', '.join(LABEL_FORMATS)}",
    )
    parser.add_argument("--split", nargs="+", help="default: each one that is there")
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="every class that may occur")
    parser.add_argument(
        "--samples", type=int, default=4, metavar="N", help="pictures a split (default: 4)"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("work_dirs/check"), help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> int:
    from gwd_ssc.data.recognising import resolve_format
    from gwd_ssc.data.samples import draw_samples
    from gwd_ssc.data.survey import survey_splits
    from gwd_ssc.data.survey_report import format_report
    from gwd_ssc.planning import advice_for

    name, path = (AUTO, args.first) if args.second is None else (args.first, args.second)
    root = Path(path)
    label_format = resolve_format(name, root)
    if name.lower() == AUTO:
        print(f"{root} holds labels in the format {label_format}.\n")
    failed = False
    advice: list[str] = []
    for survey in survey_splits(label_format, root, args.split, args.classes):
        print(format_report(survey))
        folder = args.out / label_format / Path(survey.name).name
        if drawn := draw_samples(survey.readable, survey.split.classes, args.samples, folder):
            print(f"\nDrew the labels of {drawn} images in {folder}; ignored objects are grey.")
        print()
        failed |= bool(survey.faults)
        if survey.name in _TRAINING_SPLITS and not survey.faults and not advice:
            advice = advice_for(survey.split)
    if advice:
        print("`gwd-ssc train` would choose these settings on a CPU:\n", *advice, sep="\n")
    return int(failed)
