"""Reading files from folders and zips within stated limits, and writing them atomically."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from gwd_ssc.errors import UserError

MIB = 2**20
MAX_FILE_BYTES = 1024 * MIB
MAX_ZIP_BYTES = 1024 * MIB  # Both packed and unpacked.
MAX_ZIP_MEMBERS = 500_000
MAX_XML_BYTES = 16 * MIB


class File(NamedTuple):
    """The contents of a file on disk or in a zip."""

    path: str
    data: bytes

    @property
    def stem(self) -> str:
        return os.path.splitext(os.path.basename(self.path))[0]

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
        try:
            return ElementTree.fromstring(self.data)
        except ParseError as error:
            raise UserError(f"{self.path}:{error.position[0]}: not valid XML: {error}") from None
        except (ValueError, LookupError) as error:  # Entities, or an encoding that expat lacks.
            raise UserError(f"{self.path}: not usable XML: {error}") from None


def suffix_of(name: str | Path) -> str:
    return os.path.splitext(name)[1].lower()


def walk(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Every file under `folder` with one of the lower-case `suffixes`, sorted."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        base = Path(parent)
        found += [base / n for n in names if suffix_of(n) in suffixes and not _is_hidden(n)]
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


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and move it onto `path` on success."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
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
                if suffix_of(name.name) in suffixes and not any(map(_is_hidden, name.parts)):
                    _check_size(f"{path}/{name}", member.file_size)
                    with archive.open(member) as stream:
                        # With a size, a member that understates its length is not inflated whole.
                        yield File(f"{path}/{name}", stream.read(member.file_size + 1))
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise UserError(f"{path}: not a readable zip: {error}") from None


def _check_size(name: str, size: int) -> None:
    limit = MAX_XML_BYTES if suffix_of(name) == ".xml" else MAX_FILE_BYTES
    if size > limit:
        raise UserError(f"{name}: larger than the limit of {limit // MIB} MiB")


def _is_hidden(name: str) -> bool:
    """Editors and archivers leave these beside the real files."""
    return name.startswith(".") or name == "__MACOSX"
