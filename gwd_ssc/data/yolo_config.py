"""Ultralytics' `data.yaml`: the names of the classes, and where each split's images are."""

from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from gwd_ssc.data import finding, sniffing
from gwd_ssc.errors import UserError
from gwd_ssc.io.files import File, read_file

YAML_SUFFIXES = (".yaml", ".yml")

_OTHER_KEYS = ("path", "names", "nc", "download")


class Config(NamedTuple):
    """A dataset's YAML file.

    Attributes:
        entries: By split, its folders of images and its lists of images, as they are written.
        bases: The folders that the entries may be relative to, the likeliest first.
    """

    file: Path
    names: tuple[str, ...]
    entries: dict[str, list[str]]
    bases: list[Path]

    def entries_of(self, split: str) -> list[str]:
        spellings = finding.fill(["{}"], split.lower())
        return next((self.entries[key] for key in spellings if key in self.entries), [])


def find_config(path: Path) -> Config | None:
    """The file `path`, or that folder's `data.yaml`, or else its only YAML file of a dataset."""
    if path.is_file():
        return _read_config(path, stated_path_first=True)
    files = next(finding.files_by_folder(path, YAML_SUFFIXES, depth=0), [])
    files = [file for file in files if is_config(file)]
    usual = [file for file in files if file.stem.lower() == "data"]
    configs = [_read_config(file, stated_path_first=False) for file in usual or files]
    with_splits = [config for config in configs if config.entries_of("train")]
    for first, other in pairwise(with_splits):
        if first.entries_of("train") != other.entries_of("train"):
            names = f"{first.file.name} and {other.file.name}"
            raise UserError(f"{path}: {names} name different images; give the one to read")
    with_names = [config for config in configs if config.names]
    return next(iter(with_splits + with_names), None)


def is_config(path: Path) -> bool:
    return sniffing.contains(path, r"""\b(names|nc)["']?\s*:""")


def resolve(written: str, bases: list[Path]) -> Path | None:
    """The folder or file that an entry means, though the dataset may have moved since."""
    literal = written.replace("\\", "/")
    tails = finding.tails(written)
    # A last name alone, such as `images`, would fit every split.
    endings = tails[:-1] or tails
    is_absolute = bool(PureWindowsPath(written).anchor)
    for base in bases:
        # Roboflow writes `../train/images` for a folder beside the file, so look inside first.
        spellings = [literal, *endings] if is_absolute else [*endings[:1], literal, *endings[1:]]
        for spelling in spellings:
            if (base / spelling).exists():
                return base / spelling
    return None


def _read_config(path: Path, stated_path_first: bool) -> Config:
    content = _parse_yaml(read_file(path))
    entries = {}
    for key, value in content.items():
        values = value if isinstance(value, list) else [value]
        written = [text for text in values if isinstance(text, str) and text not in ("", "null")]
        if written and key not in _OTHER_KEYS:
            entries[key.lower()] = written
    folder = path.parent
    stated = str(content.get("path") or ".").replace("\\", "/")
    # Ultralytics takes a relative `path` from a `datasets` folder, wherever that was set up.
    tops = [folder, folder / "datasets", folder.absolute().parent] if stated != "." else []
    elsewhere = [top / stated for top in tops]
    bases = [*elsewhere, folder] if stated_path_first else [folder, *elsewhere]
    return Config(path, _class_names(path, content), entries, bases)


def _parse_yaml(file: File) -> dict[str, Any]:
    import yaml

    text = "\n".join(map(str.rstrip, file.text().splitlines()))  # PyYAML refuses a trailing tab.
    try:
        # The base loader builds only strings, lists and dicts, so a class called `no` stays one.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file.path}:{mark.line + 1}" if mark else file.path
        raise UserError(f"{where}: not valid YAML: {getattr(error, 'problem', error)}") from None
    return content if isinstance(content, dict) else {}


def _class_names(path: Path, content: dict[str, Any]) -> tuple[str, ...]:
    """`names`, as a list or a numbered mapping."""
    names = content.get("names") or []
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UserError(f"{path}: 'names' should be a plain list, or numbered 0, 1, 2, ...")
    return tuple(names)
