"""Every dataset by name, and the one way to read a split of any of them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data.classes import classes_in, respell
from gwd_ssc.data.finding import MissingSplitError
from gwd_ssc.data.formats import (
    art,
    coco,
    cocotext,
    ctw1500,
    dota,
    hrsc2016,
    icdar2013,
    icdar2015,
    labelme,
    mlt2017,
    totaltext,
    ucas_aod,
    yolo_obb,
)
from gwd_ssc.data.records import Split
from gwd_ssc.errors import Faults, UserError


class LabelFormat(NamedTuple):
    """How to read a dataset.

    Attributes:
        registered: Its `dataset_type` in a config.
        protocol: The key of `scoring.PROTOCOLS`, if it is a benchmark.
        class_names: Finds the classes of all the splits, for when `load` gives none.
        numbered: Whether the labels are then positions in the list of classes.
    """

    registered: str
    protocol: str | None
    load: Callable[[Path, str, Faults], Split]
    layout: str
    class_names: Callable[[Path, str], list[str]] | None = None
    numbered: bool = False


LABEL_FORMATS = {
    **{
        f"dota{v}": LabelFormat(
            f"DOTA{v.replace('.', '')}", "dota", partial(dota.load, version=v), dota.LAYOUT
        )
        for v in dota.CLASSES
    },
    "hrsc2016": LabelFormat("HRSC2016", "hrsc2016", hrsc2016.load, hrsc2016.LAYOUT),
    "ucas-aod": LabelFormat("UCASAOD", "ucas-aod", ucas_aod.load, ucas_aod.LAYOUT),
    "icdar2013": LabelFormat("ICDAR2013", "icdar2013", icdar2013.load, icdar2013.LAYOUT),
    "icdar2015": LabelFormat("ICDAR2015", "icdar2015", icdar2015.load, icdar2015.LAYOUT),
    "mlt2017": LabelFormat("MLT2017", "mlt2017", mlt2017.load, mlt2017.LAYOUT),
    "ctw1500": LabelFormat("CTW1500", "ctw1500", ctw1500.load, ctw1500.LAYOUT),
    "totaltext": LabelFormat("TotalText", "totaltext", totaltext.load, totaltext.LAYOUT),
    "art": LabelFormat("ArT", "art", art.load, art.LAYOUT),
    "cocotext": LabelFormat("COCOText", "cocotext", cocotext.load, cocotext.LAYOUT),
    "dota": LabelFormat("DOTAFolder", None, dota.load, dota.LAYOUT, dota.class_names),
    "yolo-obb": LabelFormat(
        "YOLOOBB", None, yolo_obb.load, yolo_obb.LAYOUT, yolo_obb.class_names, numbered=True
    ),
    "coco": LabelFormat("COCOPolygons", None, coco.load, coco.LAYOUT, coco.class_names),
    "labelme": LabelFormat("LabelMe", None, labelme.load, labelme.LAYOUT, labelme.class_names),
}


def load_split(
    dataset: str, root: str | os.PathLike[str], split: str, classes: Sequence[str] | None = None
) -> Split:
    """Read one split of a dataset from the folder that its download was unpacked into.

    Args:
        dataset: A key of `LABEL_FORMATS`.
        split: 'train', 'val', 'test', the name of a folder of your own, or 'trainval', which
            joins 'train' and 'val' unless it is there itself.
        classes: In the order of their ids. By default the dataset's own list, or else all
            the names in all the splits under `root`, sorted.

    Raises:
        UserError: With the file, line and cause of each fault.
    """
    faults = Faults()
    result = read_split(dataset, Path(root), split, classes, faults)
    faults.raise_if_any()
    return result


def read_split(
    dataset: str, root: Path, split: str, classes: Sequence[str] | None, faults: Faults
) -> Split:
    """`load_split`, but reading past bad labels, which it adds to `faults`."""
    reader = _dataset(dataset)
    root = root.expanduser()
    try:
        if not root.is_dir():
            raise MissingSplitError(f"{root}: no such folder")
        result = _load(reader, root, split, faults)
    except MissingSplitError as error:
        raise MissingSplitError(f"{error}. {_expected_layout(dataset)}") from None
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None
    if not (result.labelled or faults) and split.lower() in ("train", "val", "trainval"):
        faults.append(f"{root}: found no labels for {split!r}. {_expected_layout(dataset)}")
    if classes is not None:
        if reader.numbered and not result.classes:
            names = {str(number): name for number, name in enumerate(classes)}
            for record in result.records:
                record.labels = [names.get(number, number) for number in record.labels]
        result.classes = tuple([classes] if isinstance(classes, str) else classes)
    elif reader.class_names and not result.classes:
        result.classes = classes_in(reader.class_names(root, split))
    respell(result.records, result.classes, faults)
    return result


def _expected_layout(dataset: str) -> str:
    return f"The root of {dataset} should hold {_dataset(dataset).layout}"


def _dataset(name: str) -> LabelFormat:
    if name.lower() not in LABEL_FORMATS:
        raise UserError(f"unknown dataset {name!r}; choose from {', '.join(LABEL_FORMATS)}")
    return LABEL_FORMATS[name.lower()]


def _load(reader: LabelFormat, root: Path, split: str, faults: Faults) -> Split:
    try:
        return reader.load(root, split, faults)
    except MissingSplitError:
        if split.lower() != "trainval":
            raise
    train, val = (reader.load(root, part, faults) for part in ("train", "val"))
    if {record.id.casefold() for record in train.records} & {r.id.casefold() for r in val.records}:
        for record in val.records:  # MLT numbers both splits from 1.
            record.id = f"val_{record.id}"
            if record.tile:
                record.tile = record.tile._replace(image_id=f"val_{record.tile.image_id}")
    labelled = train.labelled and val.labelled
    return replace(train, records=train.records + val.records, labelled=labelled)
