"""A quick look into files, to tell their format without parsing them."""

import mmap
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gwd_ssc.data.finding import files_by_folder

_HEAD_BYTES = 1 << 16
_FILES_A_FOLDER = 5  # More than one, in case a note or a damaged file comes first.


def sample_files(root: Path, suffixes: tuple[str, ...], depth: int) -> Iterator[Path]:
    """The first few files that are not empty in each folder, to `depth` below `root`."""
    for files in files_by_folder(root, suffixes, depth):
        yield from islice(filter(_has_content, files), _FILES_A_FOLDER)


def head(path: Path) -> str:
    """The start of a file. Bytes that are not text are left for its reader to report."""
    if not _has_content(path):
        return ""
    with path.open("rb") as stream:
        return stream.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace")


def contains(path: Path, *patterns: str) -> bool:
    """Whether each regular expression matches somewhere in a file."""
    if not _has_content(path):
        return False
    with _mapped(path) as data:
        return all(re.search(pattern.encode(), data) is not None for pattern in patterns)


def distinct_matches(path: Path, pattern: str) -> list[str]:
    """What the one group of a regular expression matches in a file, once each and in order."""
    if not _has_content(path):
        return []
    with _mapped(path) as data:
        matches = dict.fromkeys(re.findall(pattern.encode(), data))
    return [match.decode(errors="replace") for match in matches]


def has_keys(path: Path, *keys: str) -> bool:
    """Whether a JSON file has each of `keys`, at any depth."""
    return contains(path, *(rf'"{key}"\s*:' for key in keys))


def root_tag(path: Path) -> str:
    """The name of an XML file's first element, in lower case."""
    match = re.search(r"<([A-Za-z_][\w.-]*)", head(path))
    return match[1].lower() if match else ""


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
