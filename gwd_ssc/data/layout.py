"""Finding a split's folders in a download, and pairing its labels with its images."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from gwd_ssc.data.files import File, read_files, walk
from gwd_ssc.data.images import IMAGE_SUFFIXES
from gwd_ssc.data.records import Record, Split
from gwd_ssc.errors import Faults, UserError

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
        raise MissingSplitError(f"{root}: found no {' or '.join(candidates)}")
    return path


def choose(split: str, options: Mapping[str, T]) -> T:
    """What `options` holds for one of a benchmark's fixed splits."""
    if split.lower() not in options:
        raise MissingSplitError(f"there is no split {split!r}, only {', '.join(options)}")
    return options[split.lower()]


def subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith("."))


def strip_prefix(name: str, prefix: str) -> str:
    return name[len(prefix) :] if name.lower().startswith(prefix) else name


def read_each(
    path: Path, suffixes: tuple[str, ...], read: Callable[[File, Faults], Record], faults: Faults
) -> list[Record]:
    """One record from each label file in a folder or zip."""
    records: dict[str, Record] = {}
    for file in read_files(path, suffixes):
        with faults.at(file.path):
            record = read(file, faults)
            first = records.setdefault(record.id.casefold(), record)
            if first is not record:
                raise ValueError(f"labels the same image as {first.source}")
    return list(records.values())


def find_images(folders: Iterable[Path], faults: Faults) -> dict[str, Path]:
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


def pair(
    images: Mapping[str, Path], records: list[Record], faults: Faults, background: bool = False
) -> Split:
    """Give each record the image of its id. With no records, the split is unlabelled.

    An image with no record is a fault, unless the format says that it is `background`.
    """
    by_id = {record.id.casefold(): record for record in records}
    for key, record in by_id.items():
        if key not in images:
            faults.append(f"{record.source}: found no image for the labels of {record.id!r}")
    paired = []
    for key, path in images.items():
        if records and key not in by_id and not background:
            faults.append(f"{path}: has no labels; give it empty ones if it holds no objects")
        record = by_id.get(key) or Record(path.stem)
        record.id, record.image = path.stem, path
        paired.append(record)
    return Split(paired, labelled=bool(records))


def _child(folder: Path, name: str) -> Path | None:
    if (folder / name).exists():
        return folder / name
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((child for child in children if child.name.casefold() == name.casefold()), None)
