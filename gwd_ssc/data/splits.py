"""The one way to read a split of a dataset in any format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gwd_ssc.data.classes import classes_in, respell
from gwd_ssc.data.finding import USUAL_SPLITS, WHOLE, MissingSplitError
from gwd_ssc.data.label_formats import LABEL_FORMATS
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.recognising import (
    accepts,
    os_errors_reported,
    refuse_wrong_name,
    resolve_format,
)
from gwd_ssc.data.records import Split
from gwd_ssc.errors import Faults

_NEED_LABELS = ("train", "val", "trainval")


def load_split(
    dataset: str, root: str | os.PathLike[str], split: str, classes: Sequence[str] | None = None
) -> Split:
    """Read one split of a dataset, as it was downloaded or exported.

    Args:
        dataset: A key of `LABEL_FORMATS`, or 'auto' to tell the format from the files.
        root: The dataset's folder, its `data.yaml`, or an export's file.
        split: 'train', 'val', 'test', the name of a folder of your own, '.' for a dataset with no
            splits, or 'trainval', which joins 'train' and 'val' unless it is there itself.
        classes: In the order of their ids. By default the dataset's own list, or else all
            the names in all the splits under `root`, sorted.

    Raises:
        MissingSplitError: If the dataset has no such split.
        UserError: With the file, line and cause of each fault.
    """
    faults = Faults()
    result = read_split(dataset, Path(root), split, classes, faults)
    faults.raise_if_any()
    return result


def split_names(dataset: str, root: str | os.PathLike[str]) -> list[str]:
    """The splits that are there, as `load_split` names them: `['.']` for a dataset with none.

    They are 'train', 'val' and 'test', then 'trainval' or an export's own names where it has them.
    """
    root = Path(root).expanduser()
    reader = LABEL_FORMATS[resolve_format(dataset, root)].reader
    with os_errors_reported():
        return reader.splits(root) if accepts(reader, root) else []


def read_split(
    dataset: str, root: Path, split: str, classes: Sequence[str] | None, faults: Faults
) -> Split:
    """`load_split`, but reading past bad labels, which it adds to `faults`."""
    root = root.expanduser()
    name = resolve_format(dataset, root)
    reader = LABEL_FORMATS[name].reader
    expected = f"The root of {name} should hold {reader.layout}"
    try:
        with os_errors_reported():
            result = _load(reader, root, split, faults)
    except MissingSplitError as error:
        refuse_wrong_name(name, root)
        present = ", ".join(map(repr, split_names(name, root)))
        hint = f"The splits there are {present}. " if present else ""
        raise MissingSplitError(f"{error}. {hint}{expected}") from None
    if faults or not result.labelled:
        refuse_wrong_name(name, root)
    if not (result.labelled or faults) and split.lower() in _NEED_LABELS:
        faults.append(f"{root}: found no labels for {split!r}. {expected}")

    if classes is not None:
        classes = [classes] if isinstance(classes, str) else classes
        if reader.numbered and not result.classes:
            _name_numbered_classes(result, classes)
        result.classes = tuple(classes)
    elif not result.classes:
        with os_errors_reported():
            result.classes = classes_in(reader.class_names(root, split, result.records))
    respell(result.records, result.classes, faults)
    return result


def _load(reader: Reader, root: Path, split: str, faults: Faults) -> Split:
    if not accepts(reader, root):
        cause = "expected the dataset's folder" if root.exists() else "no such folder"
        raise MissingSplitError(f"{root}: {cause}")
    if split.lower() == "trainval" and not reader.has_split(root, split):
        return _joined(reader.load(root, "train", faults), reader.load(root, "val", faults))
    result = reader.load(root, split, faults)
    if split == WHOLE:
        _refuse_named_splits(result, reader, root)
    return result


def _refuse_named_splits(whole: Split, reader: Reader, root: Path) -> None:
    """Training on '.' must not take in the images that a dataset holds out."""
    images = {record.image for record in whole.records}
    for name in reader.splits(root):
        if name in USUAL_SPLITS:
            held = reader.load(root, name, Faults()).records
            if any(record.image in images for record in held):
                raise MissingSplitError(f"{root}: has splits, so it is not read whole")


def _joined(train: Split, val: Split) -> Split:
    train_ids = {record.id.casefold() for record in train.records}
    if any(record.id.casefold() in train_ids for record in val.records):
        for record in val.records:  # MLT numbers both splits from 1.
            record.id = f"val_{record.id}"
            if record.tile:
                record.tile = record.tile._replace(image_id=f"val_{record.tile.image_id}")
    return replace(
        train,
        records=train.records + val.records,
        labelled=train.labelled and val.labelled,
        notes=train.notes + val.notes,
    )


def _name_numbered_classes(split: Split, classes: Sequence[str]) -> None:
    names = {str(number): name for number, name in enumerate(classes)}
    for record in split.records:
        record.labels = [names.get(number, number) for number in record.labels]
