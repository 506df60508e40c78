"""Finding a split's folders and files in a dataset, whatever their letter case."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from gwd_ssc.errors import UserError
from gwd_ssc.io.files import is_hidden
from gwd_ssc.io.images import IMAGE_SUFFIXES

T = TypeVar("T")

WHOLE = "."  # The one split of a dataset that has none.
USUAL_SPLITS = ("train", "val", "trainval", "test")

_SPELLINGS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "trainval": ("trainval",),
    "test": ("test", "testing"),
}
_SPLIT_OF_WORD = {word: split for split, words in _SPELLINGS.items() for word in words}
_DEEPEST_IMAGES = 8


class MissingSplitError(UserError):
    """The dataset does not hold this split. `load_split` adds the layout that it expected."""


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


def require_images(root: Path, *candidates: str) -> Path:
    """`require` for a folder of images. Exports leave an empty one for a split with none."""
    folder = require(root, *candidates)
    if not holds(folder, IMAGE_SUFFIXES):
        raise MissingSplitError(f"{folder}: holds no images")
    return folder


def holds(folder: Path, suffixes: tuple[str, ...]) -> bool:
    return any(files_by_folder(folder, suffixes, _DEEPEST_IMAGES))


def choose(split: str, options: Mapping[str, T]) -> T:
    """What `options` holds for one of a benchmark's fixed splits."""
    if split.lower() not in options:
        raise MissingSplitError(f"there is no split {split!r}, only {', '.join(options)}")
    return options[split.lower()]


def fill(patterns: Iterable[str], split: str) -> list[str]:
    """Each pattern with each spelling of the split for `{}`: some tools write 'valid' for 'val'."""
    spellings = _SPELLINGS.get(split.lower(), (split,))
    return [pattern.format(spelling) for pattern in patterns for spelling in spellings]


def split_spelt(word: str) -> str | None:
    """The usual split of which `word` is a spelling."""
    return _SPLIT_OF_WORD.get(word.lower())


def split_mentioned(name: str) -> str | None:
    """The usual split that a name such as `instances_val2017` mentions, if it mentions just one."""
    words = re.findall("[a-z]+", name.lower())
    splits = {split_spelt(word) for word in words} - {None}
    return splits.pop() if len(splits) == 1 else None


def in_another_split(path: Path, root: Path, split: str) -> bool:
    """Whether a folder between `root` and the file `path` is named as a split other than this."""
    named = {split_spelt(folder) for folder in path.relative_to(root).parent.parts}
    return split != WHOLE and bool(named - {None, "trainval", split_mentioned(split)})


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir() and not is_hidden(entry.name)]
    return [folder / name for name in sorted(names)]


def files_by_folder(root: Path, suffixes: tuple[str, ...], depth: int) -> Iterator[list[Path]]:
    """The sorted files with `suffixes` of each folder that has any, to `depth` below `root`."""
    folders = [root]
    visited = set()
    for _ in range(depth + 1):
        below = []
        for folder in folders:
            if folder.resolve() in visited:  # By a link.
                continue
            visited.add(folder.resolve())
            _, children, files = next(os.walk(folder), ("", [], []))
            below += [folder / name for name in sorted(children) if not is_hidden(name)]
            names = [n for n in files if n.lower().endswith(suffixes) and not is_hidden(n)]
            if names:
                yield [folder / name for name in sorted(names)]
        folders = below


def tails(written: str) -> list[str]:
    """The endings of a path written on any machine, longest first: `a/b/c`, `b/c` and `c`."""
    path = PureWindowsPath(written)  # Splits at either kind of slash.
    parts = [part for part in path.parts if part not in (path.anchor, "..")]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def strip_prefix(name: str, prefix: str) -> str:
    return name[len(prefix) :] if name.lower().startswith(prefix) else name


def _child(folder: Path, name: str) -> Path | None:
    if (folder / name).exists():
        return folder / name
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 (far faster)
    matches = [other for other in names if other.casefold() == name.casefold()]
    return folder / min(matches) if matches else None
