"""Report what a dataset holds and every bad label in it, and draw the labels on a few images.

Exits with 1 if there is a fault, which is anything that would stop training.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset",
        help="dota1.0, dota1.5, dota2.0, hrsc2016, ucas-aod, icdar2013, icdar2015, mlt2017, "
        "ctw1500, totaltext, art or cocotext; for your own data, dota, yolo-obb, coco or labelme",
    )
    parser.add_argument("root", type=Path, help="the folder that the dataset was unpacked into")
    parser.add_argument("--split", nargs="+", help="default: each of the usual ones that is there")
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="every class that may occur")
    parser.add_argument(
        "--samples", type=int, default=4, metavar="N", help="pictures a split (default: 4)"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("work_dirs/check"), help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> int:
    from gwd_ssc.data.samples import draw_samples
    from gwd_ssc.data.survey import survey_splits
    from gwd_ssc.data.survey_report import format_report

    failed = False
    for survey in survey_splits(args.dataset, args.root, args.split, args.classes):
        print(format_report(survey))
        folder = args.out / args.dataset / Path(survey.name).name
        if drawn := draw_samples(survey.readable, survey.split.classes, args.samples, folder):
            print(f"\nDrew the labels of {drawn} images in {folder}; ignored objects are grey.")
        print()
        failed |= bool(survey.faults)
    return int(failed)
