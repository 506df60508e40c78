"""Finding a split's folders in a download, and pairing its labels with its images."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from gwd_ssc.data.fields import parse_lines
from gwd_ssc.data.records import TEXT, Record, Split
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.io.files import File, read_file, read_files, suffix_of, walk
from gwd_ssc.io.images import IMAGE_SUFFIXES

T = TypeVar("T")


class MissingSplitError(UserError):
    """The root does not hold this split. `load_split` adds the layout that it expected."""


def find(root: Path, *candidates: str) -> Path | None:
    """The first of the relative paths `candidates` that exists, in any letter case."""
    for candidate in candidates:
        path: Path | None = root
        for name in Path(candidate).parts:
            path = path and _child(path, name)
        if path:
            return path
    return None


def require(root: Path, *candidates: str) -> Path:
    path = find(root, *candidates)
    if path is None:
        raise MissingSplitError(f"{root}: found no {' or '.join(candidates[:2])}")
    return path


def choose(split: str, options: Mapping[str, T]) -> T:
    """What `options` holds for one of a benchmark's fixed splits."""
    if split.lower() not in options:
        raise MissingSplitError(f"there is no split {split!r}, only {', '.join(options)}")
    return options[split.lower()]


def fill(patterns: Iterable[str], split: str) -> list[str]:
    """Each pattern with the split's name for `{}`. Some tools write 'valid' for 'val'."""
    names = [split, "valid", "validation"] if split.lower() == "val" else [split]
    return [pattern.format(name) for pattern in patterns for name in names]


def subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith("."))


def strip_prefix(name: str, prefix: str) -> str:
    return name[len(prefix) :] if name.lower().startswith(prefix) else name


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
            first = record and records.setdefault(record.id.casefold(), record)
            if first and first is not record:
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
        key = (Path(name).stem if suffix_of(name) in IMAGE_SUFFIXES else name).casefold()
        if key not in images:
            raise ValueError(f"found no image {name!r}")
        return key

    return {key: images[key] for _, key in parse_lines(read_file(listing), parse, faults)}


def pair(
    images: Mapping[str, Path],
    records: list[Record],
    faults: Faults,
    classes: tuple[str, ...] = (TEXT,),
    background: bool = False,
) -> Split:
    """Give each record the image of its case-folded id. With none, the split is unlabelled.

    An image with no record is a fault, unless the format says that it is `background`.
    """
    by_id = {record.id.casefold(): record for record in records}
    for key, record in by_id.items():
        if key not in images:
            faults.append(f"{record.source}: found no image for the labels of {record.id!r}")
    paired = []
    for key, path in images.items():
        if records and key not in by_id and not background:
            faults.append(f"{path}: has no readable labels; even an empty image needs them")
        record = by_id.get(key) or Record(key)
        record.image = path
        if path.stem.casefold() == key:
            record.id = path.stem  # Submissions spell it as the image does.
        paired.append(record)
    return Split(paired, classes, labelled=bool(records))


def _child(folder: Path, name: str) -> Path | None:
    if (folder / name).exists():
        return folder / name
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((child for child in children if child.name.casefold() == name.casefold()), None)
