"""Score detections as a benchmark's official program does."""

import argparse
import json
import sys

from gwd_ssc.data.label_formats import AUTO, LABEL_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    protocols = dict.fromkeys(row.protocol for row in LABEL_FORMATS.values())
    parser.add_argument("protocol", help=", ".join(filter(None, protocols)))
    parser.add_argument("--gt", required=True, metavar="PATH", help="labels: a folder, zip or file")
    parser.add_argument("--det", required=True, metavar="PATH", help="the submission, likewise")
    parser.add_argument("--json", action="store_true", help="print one object of fractions")
    parser.add_argument("--ap", choices=("voc07", "voc12"), help="11 points (default) or all")
    parser.add_argument("--iou", help="the threshold (default: 0.5), or 50:95 for the mean of ten")
    parser.add_argument(
        "--matching", choices=("iou", "deteval"), help="for text (default: the benchmark's own)"
    )
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="every class that may occur")
    parser.add_argument("--split", help="score this split: --gt is then the dataset's root")
    parser.add_argument(
        "--dataset",
        metavar="FORMAT",
        help=f"--gt is a dataset in this format, which may be {AUTO}: {', '.join(LABEL_FORMATS)}",
    )


def run(args: argparse.Namespace) -> None:
    from gwd_ssc.scoring import format_table, read_inputs, score

    inputs = read_inputs(args.protocol, args.gt, args.det, args.classes, args.split, args.dataset)
    result = score(args.protocol, *inputs, ap=args.ap, iou=args.iou, matching=args.matching)
    print(json.dumps(result) if args.json else format_table(result))
    if degenerate := inputs.degenerate():
        counts = ", ".join(f"{count} {kind}" for kind, count in degenerate.items())
        print(f"Degenerate polygons, scored with the rest: {counts}", file=sys.stderr)
