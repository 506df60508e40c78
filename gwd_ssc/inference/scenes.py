"""Any image that a user gives, as something to cut windows from."""

import os
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps

from gwd_ssc.errors import UserError
from gwd_ssc.io.georeference import Georeference, read_georeference
from gwd_ssc.io.headers import naming_faults, read_header
from gwd_ssc.io.images import read_image, read_orientation, to_rgb, upright_to_stored
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule, to_bytes
from gwd_ssc.io.pages import Page, list_pages
from gwd_ssc.io.rasters import Raster

Source = str | os.PathLike[str] | Page | np.ndarray | Image.Image

_MAX_BANDS = 32  # More, and the array is surely channels-first.
_TILED_FORMATS = ("GTiff", "JP2OpenJPEG")  # The others can only be decoded from their start.


class Scene(Protocol):
    """An upright image of `size` (width, height). See `Raster` for the methods."""

    size: tuple[int, int]

    @property
    def georeference(self) -> Georeference | None: ...

    def read(self, left: int, top: int, width: int, height: int) -> np.ndarray | None: ...

    def reduced(self, width: int, height: int) -> np.ndarray: ...


class _InMemory:
    georeference: Georeference | None = None

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.size = pixels.shape[1], pixels.shape[0]

    def read(self, left: int, top: int, width: int, height: int) -> np.ndarray:
        return self.pixels[top : top + height, left : left + width]

    def reduced(self, width: int, height: int) -> np.ndarray:
        return np.asarray(Image.fromarray(self.pixels).resize((width, height), reducing_gap=2))


def split_pages(source: Source) -> list[Source]:
    """A source for each page of a TIFF of several, and else the source itself. Never raises."""
    if not isinstance(source, str | os.PathLike):
        return [source]
    pages = split_file(Path(source))
    return [*pages] if len(pages) > 1 else [source]


def split_file(path: Path) -> list[Page] | list[Path]:
    """`split_pages` for a path."""
    try:
        with naming_faults(path):
            pages = list_pages(path.expanduser())
    except (UserError, RuntimeError):
        return [path]  # Opening it names the fault.
    return pages if len(pages) > 1 else [path]


def locate_file(file: Path | Page, upright_size: tuple[int, int]) -> Georeference | None:
    """The position of an image, without decoding it."""
    header = read_header(file)
    place = read_georeference(header) if header.driver and header.is_mapped() else None
    if place is None:
        return None
    return place._replace(to_stored=upright_to_stored(read_orientation(header), upright_size))


def open_scene(source: Source, rule: PixelRule = DEFAULT_RULE) -> Scene:
    if isinstance(source, Image.Image):
        return _InMemory(np.asarray(to_rgb(ImageOps.exif_transpose(source), rule)))
    if isinstance(source, np.ndarray):
        return _InMemory(_array_to_rgb(source, rule))
    if isinstance(source, Page):
        return _open_file(source, rule)
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source).expanduser(), rule)
    raise UserError(f"an image is a path, an array or a PIL image, not a {type(source).__name__}")


def _open_file(file: Path | Page, rule: PixelRule) -> Scene:
    header = read_header(file)
    suits_windows = header.driver in _TILED_FORMATS and header.orientation == 1
    if suits_windows and (header.needs_gdal or header.windowed or header.is_mapped()):
        return Raster(header, rule)
    scene = _InMemory(read_image(file, exif=True, rule=rule))
    scene.georeference = locate_file(file, scene.size)
    return scene


def _array_to_rgb(array: np.ndarray, rule: PixelRule) -> np.ndarray:
    values = np.atleast_3d(array)
    shaped = array.ndim in (2, 3) and array.size and values.shape[2] <= _MAX_BANDS
    if not shaped or array.dtype.kind not in "uif":
        raise UserError(
            f"an image array is (H, W) or (H, W, bands), not {array.dtype} {array.shape}"
        )
    bands = rule.bands_of("the array", values.shape[2])
    if bands != list(range(1, values.shape[2] + 1)):
        values = values[..., np.subtract(bands, 1)]
    pixels = to_bytes(values, rule)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
