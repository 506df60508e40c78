"""Telling a dataset's label format from its files."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gwd_ssc.data import finding
from gwd_ssc.data.label_formats import AUTO, LABEL_FORMATS
from gwd_ssc.data.reader import Reader
from gwd_ssc.errors import UserError
from gwd_ssc.io.files import suffix_of

_NAMES_SHOWN = 6
_DEPTH_SHOWN = 3


def detect_format(path: str | os.PathLike[str]) -> str:
    """The key of `LABEL_FORMATS` that fits a dataset's root, its `data.yaml` or an export's file.

    Raises:
        UserError: If none fits, or several do. It says what was seen.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    fitting = formats_that_fit(path)
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise UserError(
            f"{path}: holds labels in several formats: {' and '.join(fitting)}. "
            f"{_describe_contents(path)} Name the one to read."
        )
    for folder in finding.subfolders(path)[:_NAMES_SHOWN] if path.is_dir() else []:
        if inner := formats_that_fit(folder):  # An archive often unpacks into a folder of its own.
            raise UserError(f"{path}: is no dataset's root, but {folder} is one of {inner[0]}")
    raise UserError(
        f"{path}: found no labels in a known format. {_describe_contents(path)} "
        f"Name the format to see what it needs: {', '.join(LABEL_FORMATS)}."
    )


def resolve_format(name: str, path: str | os.PathLike[str]) -> str:
    """The key of `LABEL_FORMATS` that `name` stands for. 'auto' is whichever fits `path`."""
    if name.lower() == AUTO:
        return detect_format(path)
    if name.lower() not in LABEL_FORMATS:
        raise UserError(f"unknown dataset {name!r}; choose from {AUTO}, {', '.join(LABEL_FORMATS)}")
    return name.lower()


def formats_that_fit(path: Path) -> list[str]:
    with os_errors_reported():
        return [
            name
            for name, row in LABEL_FORMATS.items()
            if accepts(row.reader, path) and row.reader.recognises(path)
        ]


def refuse_wrong_name(name: str, path: Path) -> None:
    """Raise if `path` is recognised, but not as the format `name` or another version of it."""
    fitting = formats_that_fit(path)
    modules = {LABEL_FORMATS[other].module for other in fitting}
    if fitting and LABEL_FORMATS[name].module not in modules:
        raise UserError(f"{path}: holds labels in the format {' or '.join(fitting)}, not {name}")


def accepts(reader: Reader, path: Path) -> bool:
    """Whether `path` is a folder, or the kind of file that can stand for a dataset."""
    return path.is_dir() or (path.is_file() and suffix_of(path) in reader.file_suffixes)


@contextmanager
def os_errors_reported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None


def _describe_contents(path: Path) -> str:
    if suffix_of(path) == ".zip" and path.is_file():
        return "It is a zip: unpack it, and give the folder."
    if not path.is_dir():
        return "If it labels a single image, give the dataset's folder."
    every_file = finding.files_by_folder(path, ("",), _DEPTH_SHOWN)
    counts = Counter(suffix_of(file) or "other" for files in every_file for file in files)
    if not counts:
        return "It holds no files."
    kinds = ", ".join(f"{count} {suffix}" for suffix, count in counts.most_common(_NAMES_SHOWN))
    folders = [f"{folder.name}/" for folder in finding.subfolders(path)]
    if len(folders) > _NAMES_SHOWN:
        folders[_NAMES_SHOWN:] = ["..."]
    where = f", and the folders {', '.join(folders)}" if folders else ""
    return f"It holds {kinds} files{where}."
