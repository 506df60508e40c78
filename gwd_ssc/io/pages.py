"""The pages of a TIFF, found without decoding any of them."""

import io
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from PIL import TiffImagePlugin

from gwd_ssc.errors import UserError

Tags = TiffImagePlugin.ImageFileDirectory_v2

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_DIRECTORIES = 100_000

_NEW_KIND, _OVERVIEW_OR_MASK = 254, 0b101
_OLD_KIND, _OVERVIEW = 255, 2


class Page(NamedTuple):
    """One page of a TIFF of several: its `number` from 1, and its directory's place in the file."""

    path: Path
    number: int
    offset: int

    def __str__(self) -> str:
        return f"{self.path}, page {self.number}"


def list_pages(path: Path) -> list[Page]:
    """Those of a TIFF, less overviews and masks. One that is cut off is listed, and won't open."""
    with path.open("rb") as stream:
        if stream.read(4) not in TIFF_SIGNATURES:
            return []
        offsets = [offset for offset, tags in _directories(stream, path) if _is_page(tags)]
    return [Page(path, number, offset) for number, offset in enumerate(offsets, 1)]


def read_tags(stream: IO[bytes], offset: int | None = None) -> Tags:
    """The directory at `offset`, by default the first. It is empty if the file ends before it."""
    tags = _no_tags(stream)
    start, tags.next = offset or tags.next, 0
    if start < stream.seek(0, io.SEEK_END):
        stream.seek(start)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # Decoding names the fault.
            tags.load(stream)
    return tags


def tag_number(tags: Tags, tag: int, default: int) -> int:
    """The tag's value, or the largest of its values. A damaged one is left for decoding to find."""
    try:
        value = tags.get(tag, default)
        return int(max(value) if isinstance(value, tuple | bytes) else value)
    except (IndexError, ValueError, TypeError, ArithmeticError):
        return default


class PageStream(io.BufferedReader):
    """A TIFF that seems to start at one page. Pillow's `seek` would parse every page before it."""

    def __init__(self, page: Page) -> None:
        super().__init__(io.FileIO(page.path))
        start = super().read(8)
        order = "<" if start.startswith(b"II") else ">"
        if b"+" in start[:4]:
            self._header = start + struct.pack(f"{order}Q", page.offset)
        else:
            self._header = start[:4] + struct.pack(f"{order}I", page.offset)
        self.seek(0)

    def read(self, size: int | None = -1) -> bytes:
        start = self.tell()
        data = super().read(size)
        patch = self._header[start : start + len(data)]
        return patch + data[len(patch) :] if patch else data


def _no_tags(stream: IO[bytes]) -> Tags:
    """An empty directory in the file's byte order, whose `next` is the first real one."""
    stream.seek(0)
    header = stream.read(16).ljust(16, b"\0")
    if b"+" not in header[:4]:
        return Tags(header[:8])
    return Tags(b"II+\0" + header[4:], prefix=header[:2])  # Pillow knows BigTIFF only by this.


def _directories(stream: IO[bytes], path: Path) -> Iterator[tuple[int, Tags]]:
    seen = {0}
    offset = _no_tags(stream).next
    while offset not in seen:
        if len(seen) > MAX_DIRECTORIES:
            raise UserError(f"{path}: has more than the limit of {MAX_DIRECTORIES} pages")
        seen.add(offset)
        tags = read_tags(stream, offset)
        yield offset, tags
        offset = tags.next


def _is_page(tags: Tags) -> bool:
    is_extra = tag_number(tags, _NEW_KIND, 0) & _OVERVIEW_OR_MASK
    return not is_extra and tag_number(tags, _OLD_KIND, 0) != _OVERVIEW
