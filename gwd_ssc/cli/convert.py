"""Write a labelled dataset, with its images, in another label format."""

import argparse
from pathlib import Path

from gwd_ssc.data.writers import WRITTEN_FORMATS
from gwd_ssc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a folder, a data.yaml or an export's file"
    )
    parser.add_argument("--to", required=True, type=str.lower, choices=WRITTEN_FORMATS)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--from",
        dest="source_format",
        default="auto",
        metavar="FORMAT",
        help="the source's format (default: tell it from the files)",
    )
    parser.add_argument("--split", nargs="+", action="extend", help="default: all that are there")
    parser.add_argument(
        "--clip", action="store_true", help="move corners into the image, as Ultralytics requires"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace what an earlier run wrote, if unchanged"
    )


def run(args: argparse.Namespace) -> None:
    from gwd_ssc.data import detect_format, load_split, split_names
    from gwd_ssc.data.writers.converting import write_dataset

    source, out = args.source.expanduser(), args.out.expanduser()
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{out} is within the dataset, which would then hold two: choose another")
    is_named = args.source_format.lower() != "auto"
    source_format = args.source_format if is_named else detect_format(source)
    # With none there, reading one says what the format should hold.
    names = args.split or split_names(source_format, source) or ["train"]
    splits = {name: load_split(source_format, source, name) for name in names}
    notes = write_dataset(splits, args.to, out, args.overwrite, args.clip)

    print(f"{source_format} written as {args.to} in {out}")
    for name, split in splits.items():
        objects = sum(len(record.labels) for record in split.records)
        prefix = "" if name == "." else f"{name}: "
        print(f"  {prefix}{len(split.records)} images, {objects} objects")
        for note in split.notes:
            print(f"  {note}")
    for what, count in notes.items():
        print(f"  {count} {what}")
