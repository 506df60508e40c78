"""Any image that a user gives, as something to cut windows from."""

import os
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps

from gwd_ssc.errors import UserError
from gwd_ssc.io.images import is_raster, read_image, to_rgb
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule, to_bytes
from gwd_ssc.io.rasters import Georeference, Raster

Source = str | os.PathLike[str] | np.ndarray | Image.Image

_MAX_BANDS = 32  # More, and the array is surely channels-first.


class Scene(Protocol):
    """An upright image of `size` (width, height). See `Raster` for the methods."""

    size: tuple[int, int]
    georeference: Georeference | None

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
    """A source for each page."""
    return [source]


def open_scene(source: Source, rule: PixelRule = DEFAULT_RULE) -> Scene:
    if isinstance(source, Image.Image):
        return _InMemory(np.asarray(to_rgb(ImageOps.exif_transpose(source))))
    if isinstance(source, np.ndarray):
        return _InMemory(_as_rgb(source))
    if not isinstance(source, str | os.PathLike):
        raise UserError(
            f"an image is a path, an array or a PIL image, not a {type(source).__name__}"
        )
    path = Path(source).expanduser()
    return (
        Raster(path) if is_raster(path, or_scene=True) else _InMemory(read_image(path, exif=True))
    )


def _as_rgb(array: np.ndarray) -> np.ndarray:
    bands = np.atleast_3d(array)
    shaped = array.ndim in (2, 3) and array.size and bands.shape[2] <= _MAX_BANDS
    if not shaped or array.dtype.kind not in "uif":
        raise UserError(
            f"an image array is (H, W) or (H, W, bands), not {array.dtype} {array.shape}"
        )
    bands = bands[..., : 3 if bands.shape[2] > 2 else 1]
    pixels = bands if bands.dtype == np.uint8 else to_bytes(bands)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
