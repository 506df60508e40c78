"""Reading files from folders and zips within stated limits, and writing them atomically."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml.ElementTree import XMLParser

from gwd_ssc.errors import UserError

MIB = 2**20
MAX_FILE_BYTES = 1024 * MIB
MAX_ZIP_BYTES = 1024 * MIB  # Both packed and unpacked.
MAX_ZIP_MEMBERS = 500_000
MAX_BYTES_BY_SUFFIX = {".xml": 512 * MIB, ".mat": 4 * MIB, ".yaml": 4 * MIB, ".yml": 4 * MIB}
MAX_XML_ELEMENTS = 5_000_000  # Each takes some hundreds of bytes, however short it is in the file.

_LINE = " line"  # No real attribute has a space in its name.


class File(NamedTuple):
    """The contents of a file on disk or in a zip."""

    path: str
    data: bytes

    @property
    def stem(self) -> str:
        return PurePath(self.path).stem

    @property
    def suffix(self) -> str:
        return suffix_of(self.path)

    def text(self) -> str:
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UserError(f"{self.path}:{line}: not UTF-8 text; save it as UTF-8") from None

    def json(self) -> Any:
        try:
            return json.loads(self.text())
        except json.JSONDecodeError as error:
            raise UserError(f"{self.path}:{error.lineno}: not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError) as error:
            raise UserError(f"{self.path}: not usable JSON: {error}") from None

    def xml(self) -> Element:
        """The root element. Tags are in lower case, and `line_of` knows each one's line."""

        numbers = count(1)

        def element(tag: str, attributes: dict[str, str]) -> Element:
            if next(numbers) > MAX_XML_ELEMENTS:
                raise UserError(f"{self.path}: has over the limit of {MAX_XML_ELEMENTS} elements")
            return Element(tag.lower(), {**attributes, _LINE: str(expat.CurrentLineNumber)})

        parser = XMLParser(target=TreeBuilder(element_factory=element))
        expat = parser.parser
        try:
            parser.feed(self.data)
            return parser.close()
        except ParseError as error:
            raise UserError(f"{self.path}:{error.position[0]}: not valid XML: {error}") from None
        except (ValueError, LookupError) as error:  # Entities, or an encoding that expat lacks.
            raise UserError(f"{self.path}: not usable XML: {error}") from None


def line_of(element: Element) -> int:
    return int(element.attrib[_LINE])


def suffix_of(name: str | Path) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (called for every file of a dataset)


def walk(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Every file under `folder` with one of the lower-case `suffixes`, sorted.

    Links to folders are followed. A folder with several paths is listed once, under its own path
    if that is within `folder`, and a link back to `folder` or to one above it is not followed.
    """
    found = []
    visited = set(folder.resolve().parents)
    tops = [folder]
    for top in tops:  # Links join the end of the list, so real folders come first.
        for parent, folders, names in os.walk(top, onerror=_refuse):
            base = Path(parent)
            if base.resolve() in visited:
                folders.clear()
                continue
            visited.add(base.resolve())
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            tops += [base / name for name in folders if (base / name).is_symlink()]
            found += [base / n for n in names if suffix_of(n) in suffixes and not is_hidden(n)]
    return sorted(found, key=str)


def read_file(path: Path) -> File:
    try:
        _check_size(str(path), path.stat().st_size)
        return File(str(path), path.read_bytes())
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_files(path: Path, suffixes: Collection[str]) -> Iterator[File]:
    """The files with one of `suffixes` in a folder or zip, at any depth; or that one file."""
    if path.is_dir():
        yield from map(read_file, walk(path, suffixes))
    elif not path.exists():
        raise UserError(f"{path}: no such file or folder")
    elif suffix_of(path) == ".zip":
        yield from _read_zip(path, suffixes)
    elif suffix_of(path) in suffixes:
        yield read_file(path)
    else:
        raise UserError(f"{path}: expected a folder, a zip or a {' or '.join(suffixes)} file")


def read_only_file(path: Path, suffix: str) -> File:
    """The file `path`, or the one file with `suffix` in that folder or zip."""
    files = list(islice(read_files(path, (suffix,)), 2))
    if len(files) != 1:
        raise UserError(f"{path}: should hold one {suffix} file, not {'more' if files else 'none'}")
    return files[0]


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and move it onto `path` on success."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        # A full disk names no file, and nobody knows the temporary one.
        if error.errno and str(error.filename) in ("None", str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _read_zip(path: Path, suffixes: Collection[str]) -> Iterator[File]:
    _check_size(str(path), path.stat().st_size)
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_ZIP_MEMBERS:
                raise UserError(f"{path}: holds more than the limit of {MAX_ZIP_MEMBERS} files")
            if sum(member.file_size for member in members) > MAX_ZIP_BYTES:
                raise UserError(f"{path}: unpacks past the limit of {MAX_ZIP_BYTES // MIB} MiB")
            for member in sorted(members, key=lambda member: member.filename):
                name = PurePosixPath(member.filename.replace("\\", "/"))
                if suffix_of(name.name) in suffixes and not any(map(is_hidden, name.parts)):
                    _check_size(f"{path}/{name}", member.file_size)
                    with archive.open(member) as stream:
                        # With a size, a member that understates its length is not inflated whole.
                        data = stream.read(member.file_size + 1)
                    yield File(f"{path}/{name}", data)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise UserError(f"{path}: not a readable zip: {error}") from None


def _refuse(error: OSError) -> None:
    raise UserError(f"{error.filename}: {error.strerror}")


def _check_size(name: str, size: int) -> None:
    limit = MAX_BYTES_BY_SUFFIX.get(suffix_of(name), MAX_FILE_BYTES)
    if size > limit:
        raise UserError(f"{name}: larger than the limit of {limit // MIB} MiB")


def is_hidden(name: str) -> bool:
    """Editors and archivers leave these beside the real files."""
    return (name.startswith(".") and name != "..") or name == "__MACOSX"
