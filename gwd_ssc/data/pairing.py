"""Pairing label files with their images, and giving each pair an id."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from gwd_ssc.data.fields import parse_lines
from gwd_ssc.data.finding import MissingSplitError
from gwd_ssc.data.records import TEXT, Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, read_file, read_files, suffix_of, walk
from gwd_ssc.io.images import IMAGE_SUFFIXES

T = TypeVar("T")

# The words by which a folder of images and its folder of labels differ.
_KIND_OF_FOLDER = re.compile("(jpeg)?images?|imgs?|labels?|annotations?|xmls?|jsons?")


class ImagePool:
    """Images, to be found by the name of a label file."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for path in paths:
            stem = path.stem.casefold()
            self.by_stem[stem].append(path)
            self._by_place[_place(path.parent), stem].append(path)

    def image_of(self, labels: Path) -> Path | None:
        """The image of the same name. Of several, the one beside it or in the matching folder."""
        stem = stem_of(labels.stem)
        images = self._by_place.get((_place(labels.parent), stem)) or self.by_stem.get(stem, [])
        if len(images) > 1:
            raise ValueError(f"is ambiguous: {images[1]} has the same name as {images[0]}")
        return images[0] if images else None


def stem_of(name: str) -> str:
    """The case-folded stem of an image that is named with or without its folders and suffix."""
    _, _, last = name.replace("\\", "/").rpartition("/")
    suffix = suffix_of(last)
    stem = last[: -len(suffix)] if suffix in IMAGE_SUFFIXES else last
    return stem.casefold()


def name_after_images(records: list[Record], faults: Faults) -> list[Record]:
    """Set each id to the image's stem, after as many folders as tell it from its namesakes.

    Returns the records, less any second one of an image, which is a fault.
    """
    namesakes: dict[str, list[Path]] = defaultdict(list)
    images = [Path(str(record.image)) for record in records]
    for image in images:
        namesakes[image.stem.casefold()].append(image)
    shared_folders = {
        stem: os.path.commonpath([path.parent.absolute() for path in paths])
        for stem, paths in namesakes.items()
        if len(paths) > 1
    }
    named: dict[str, Record] = {}
    for record, image in zip(records, images, strict=True):
        shared = shared_folders.get(image.stem.casefold())
        folders = image.parent.absolute().relative_to(shared).parts if shared else ()
        record.id = "_".join([*folders, image.stem])
        first = named.setdefault(record.id.casefold(), record)
        if first is not record and first.image == image:
            faults.append(f"{record.source}: labels {image}, and so does {first.source}")
        elif first is not record:
            faults.append(f"{image}: has the same name as {first.image}")
    return list(named.values())


def read_each(
    path: Path,
    suffixes: tuple[str, ...],
    read: Callable[[File, Faults], Record | None],
    faults: Faults,
) -> list[Record]:
    """One record from each label file in a folder or zip. `read` gives None for other files."""
    records: dict[str, Record] = {}
    for file in read_files(path, suffixes):
        with faults.at(file.path):
            record = read(file, faults)
            if record is None:
                continue
            first = records.setdefault(record.id.casefold(), record)
            if first is not record:
                raise ValueError(f"labels the same image as {first.source}")
    return list(records.values())


def images_by_stem(folders: Iterable[Path], faults: Faults) -> dict[str, Path]:
    """The images under `folders`, by the case-folded stem."""
    images: dict[str, Path] = {}
    for folder in folders:
        paths = walk(folder, IMAGE_SUFFIXES)
        if not paths:
            raise MissingSplitError(f"{folder}: holds no images")
        for path in paths:
            first = images.setdefault(path.stem.casefold(), path)
            if first is not path:
                faults.append(f"{path}: has the same name as {first}, so its labels are ambiguous")
    return images


def listed(images: Mapping[str, T], listing: Path, faults: Faults) -> dict[str, T]:
    """Those of `images`, by case-folded id, that the file `listing` names one a line."""

    def parse(name: str) -> str:
        key = stem_of(name)
        if key not in images:
            raise ValueError(f"found no image {name!r}")
        return key

    return {key: images[key] for _, key in parse_lines(read_file(listing), parse, faults)}


def pair(
    images: Mapping[str, Path],
    records: list[Record],
    faults: Faults,
    classes: tuple[str, ...] = (TEXT,),
) -> Split:
    """Give each record the image of its case-folded id. With none, the split is unlabelled."""
    by_id = {record.id.casefold(): record for record in records}
    for key, record in by_id.items():
        if key not in images:
            faults.append(f"{record.source}: {no_image(record.id)}")
    paired = []
    for key, path in images.items():
        if records and key not in by_id:
            faults.append(no_labels(path))
        record = by_id.get(key) or Record(key)
        record.image = path
        if path.stem.casefold() == key:
            record.id = path.stem  # Submissions spell it as the image does.
        paired.append(record)
    return Split(paired, classes, labelled=bool(records))


def no_image(name: str) -> str:
    return f"found no image for the labels of {name!r}"


def no_labels(image: Path) -> str:
    return f"{image}: has no readable labels; even an empty image needs them"


@lru_cache(maxsize=1024)
def _place(folder: Path) -> str:
    """Equal for `images/a` and `labels/a`, or for `trainimg` and `trainlabel`."""
    names = (_KIND_OF_FOLDER.sub("", name.casefold()) for name in folder.parts)
    return "/".join(filter(None, names))
