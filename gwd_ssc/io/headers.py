"""What an image's first bytes say about how to read it.

Pillow is quick to import and to decode, but cuts deep colour to 8 bits and drops extra bands
without a word. Such files go to GDAL.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from PIL import ExifTags, Image

from gwd_ssc.errors import UserError
from gwd_ssc.io.pages import TIFF_SIGNATURES, Page, Tags, list_pages, read_tags, tag_number
from gwd_ssc.io.sidecars import find_mask, find_notes, is_placed_by_sidecar

ImageFile = str | os.PathLike[str] | Page

_DECODING_ERRORS = (OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError)
_Tag = ExifTags.Base
_PLACING_TAGS = (33922, 34264, 34735, 50844)  # Tie points, a matrix, GeoTIFF's keys, RPCs.
_NO_DATA_TAG = 42113
_SCENE_PIXELS = 2**27
# None, the fax codes, LZW, JPEG, Deflate and PackBits: those that every build of Pillow has.
_PLAIN_COMPRESSIONS = (1, 2, 3, 4, 5, 6, 7, 8, 32773, 32946)
_PLAIN_DEEP_GREYS = ((16, 1), (16, 2), (32, 2), (32, 3))  # Bits, and unsigned, signed or float.
_COLOURS_BY_PHOTOMETRIC = {2: 3, 5: 4, 6: 3, 8: 3}  # RGB, CMYK, YCbCr, Lab. The others have one.
_GEO_JP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
_MOST_BOXES = 64
_PNM = re.compile(rb"P([56])(?:(?:\s|#[^\n]*\n)+(\d+)){3}")
_DRIVERS_BY_SIGNATURE = {b"\xff\xd8": "JPEG", b"GIF8": "GIF", b"BM": "BMP", b"RIFF": "WEBP"}


class Header(NamedTuple):
    """One image in a file.

    Attributes:
        page: set if the file holds several, or a thumbnail before it.
        driver: GDAL's name for the format, if it is one that we let GDAL open.
        needs_gdal: whether Pillow would misread it.
        placed: whether the file itself holds a position.
        windowed: whether prediction should read it by window even if it has no position.
        deep: whether a PNG or TIFF has more than 8 bits.
        orientation: a TIFF's, as in EXIF.
    """

    path: Path
    page: Page | None = None
    driver: str | None = None
    needs_gdal: bool = False
    placed: bool = False
    windowed: bool = False
    deep: bool = False
    orientation: int = 1

    def __str__(self) -> str:
        return str(self.page or self.path)

    def is_mapped(self) -> bool:
        """Whether it, or a file beside it, gives it a position."""
        return self.placed or is_placed_by_sidecar(self.path)


def read_header(file: ImageFile) -> Header:
    """Refuses a TIFF of several pages, unless given one `Page` of it."""
    page = file if isinstance(file, Page) else None
    path = file.path if isinstance(file, Page) else Path(file)
    with naming_faults(file), path.open("rb") as stream:
        start = stream.read(512)
        if start.startswith(TIFF_SIGNATURES):
            page = page or _only_page(path, stream)
            return _tiff_header(path, page, read_tags(stream, page.offset if page else None))
        if start.startswith(b"\x89PNG") and len(start) > 25:
            is_deep, is_grey = start[24] == 16, start[25] == 0
            needs_gdal = is_deep and (not is_grey or find_notes(path) is not None)
            return Header(path, None, "PNG", needs_gdal, deep=is_deep)
        if start.startswith((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")):
            return _jpeg_2000_header(path, stream)
    if match := _PNM.match(start):
        is_grey, white = match[1] == b"5", int(match[2])
        return Header(path, None, "PNM", white > 255 and not (is_grey and white == 65535))
    drivers = (name for mark, name in _DRIVERS_BY_SIGNATURE.items() if start.startswith(mark))
    return Header(path, None, next(drivers, None))


@contextmanager
def naming_faults(file: object) -> Iterator[None]:
    """Turn the many errors of a damaged image into one `UserError`."""
    try:
        yield
    except Image.UnidentifiedImageError:
        raise UserError(f"{file}: not an image in a known format") from None
    except _DECODING_ERRORS as error:
        raise UserError(f"{file}: cannot read the image: {error}") from None


def _only_page(path: Path, stream: IO[bytes]) -> Page | None:
    """None if it is the file's first image, as nearly always."""
    if not read_tags(stream).next:
        return None
    pages = list_pages(path)
    if len(pages) > 1:
        raise UserError(
            f"{path}: has {len(pages)} pages, where one image is needed: "
            "save each page as a file of its own"
        )
    return pages[0] if pages and pages[0].offset != read_tags(stream).offset else None


def _tiff_header(path: Path, page: Page | None, tags: Tags) -> Header:
    number = partial(tag_number, tags)
    if _Tag.ImageWidth not in tags:
        raise ValueError("the TIFF is cut short or damaged")
    samples, bits = number(_Tag.SamplesPerPixel, 1), number(_Tag.BitsPerSample, 1)
    sample_format = number(_Tag.SampleFormat, 1)
    photometric = number(_Tag.PhotometricInterpretation, 1)
    has_no_data = _NO_DATA_TAG in tags
    placed = any(tag in tags for tag in _PLACING_TAGS)
    if bits > 8 or sample_format != 1:
        is_plain = samples == photometric == 1 and (bits, sample_format) in _PLAIN_DEEP_GREYS
        # Pillow swaps the bytes of compressed big-endian floats and signed numbers twice.
        is_plain = is_plain and (tags.prefix == b"II" or sample_format == 1)
        # No-data must not set the limits, and a map's next directory may be its mask.
        may_be_masked = has_no_data or (placed and tags.next) or find_mask(path) or find_notes(path)
        is_plain = is_plain and not may_be_masked
    else:
        has_alpha = number(_Tag.ExtraSamples, 2) > 0 and photometric in (1, 2, 3)
        extra_bands = samples - _COLOURS_BY_PHOTOMETRIC.get(photometric, 1)
        is_plain = extra_bands <= has_alpha
    is_plain = is_plain and number(_Tag.Compression, 1) in _PLAIN_COMPRESSIONS
    pixels = number(_Tag.ImageWidth, 0) * number(_Tag.ImageLength, 0)
    return Header(
        path,
        page,
        "GTiff",
        needs_gdal=not is_plain,
        placed=placed,
        windowed=has_no_data or pixels > _SCENE_PIXELS,
        deep=bits > 8,
        orientation=number(_Tag.Orientation, 1),
    )


def _jpeg_2000_header(path: Path, stream: IO[bytes]) -> Header:
    stream.seek(0)
    start = stream.read(64)
    is_bare = start.startswith(b"\xff\x4f")
    boxes = {b"jp2c": start} if is_bare else dict(_jp2_boxes(stream))
    # The code stream starts with its number of bands, and the first one's sign and depth less one.
    bands, depth = struct.unpack_from(">HB", boxes.get(b"jp2c", b""), 40)
    placed = b"asoc" in boxes or _GEO_JP2 in boxes
    return Header(path, None, "JP2OpenJPEG", needs_gdal=depth > 7 or bands > 4, placed=placed)


def _jp2_boxes(stream: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """The kind, or the UUID, and the first bytes of each outermost box."""
    end = stream.seek(0, os.SEEK_END)
    offset = 0
    for _ in range(_MOST_BOXES):
        if offset + 16 > end:
            return
        stream.seek(offset)
        length, kind = struct.unpack(">I4s", stream.read(8))
        if length == 1:
            (length,) = struct.unpack(">Q", stream.read(8))
        content = stream.read(64)
        yield content[:16] if kind == b"uuid" else kind, content
        offset += length or end
