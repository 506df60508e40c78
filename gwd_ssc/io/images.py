"""Decoding images of any common kind to RGB."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from gwd_ssc.errors import UserError
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule, to_bytes
from gwd_ssc.io.rasters import Raster

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".png", ".bmp"),
    *(".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"),
)
MAX_PIXELS = 2**30  # DOTA 2.0 reaches 29,200 x 27,620, three quarters of this.

_SCENE_PIXELS = 2**27
_GEO_KEYS, _NO_DATA = 34735, 42113  # TIFF tags.
_QUARTER_TURNS = (5, 6, 7, 8)  # The EXIF orientations that swap width and height.

# Pillow's own limit is global, and is consulted again while cropping or decoding TIFF.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(
    path: str | os.PathLike[str], exif: bool = False, rule: PixelRule = DEFAULT_RULE
) -> np.ndarray:
    """A writable (H, W, 3) uint8 RGB array, turned upright by its EXIF tag if `exif`."""
    return np.array(decode(path, exif, rule))


def decode(path: str | os.PathLike[str], exif: bool, rule: PixelRule = DEFAULT_RULE) -> Image.Image:
    """`read_image` without the copy into an array."""
    if is_raster(Path(path)):
        raster = Raster(Path(path))
        _check_pixels(path, *raster.size)
        return Image.fromarray(raster.reduced(*raster.size))
    with _open(path) as image:
        image.load()
        if exif:
            ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(to_bytes(np.asarray(image))).convert("RGB")
    image.info.pop("transparency", None)  # Alpha is dropped, whichever way it is stored.
    return image if image.mode == "RGB" else image.convert("RGB")


def is_raster(path: Path, or_scene: bool = False) -> bool:
    """Whether it is a TIFF that Pillow would misread or, with `or_scene`, a mapped or huge one."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    try:
        with Image.open(path, formats=["TIFF"]) as image:
            tags, pixels = dict(image.tag_v2), image.width * image.height  # type: ignore[attr-defined]
            bands = len(image.getbands())
    except (Image.UnidentifiedImageError, Image.DecompressionBombError):
        with path.open("rb") as file:
            return file.read(2) in (b"II", b"MM")
    except (OSError, SyntaxError, ValueError):
        return False  # Decoding names the fault.
    samples = tags.get(ExifTags.Base.SamplesPerPixel, 1)
    deep = np.max(tags.get(ExifTags.Base.BitsPerSample, 1)) > 8
    if samples > bands or (deep and (samples > 1 or _NO_DATA in tags)):
        return True
    return or_scene and (_GEO_KEYS in tags or _NO_DATA in tags or pixels > _SCENE_PIXELS)


def image_size(path: str | os.PathLike[str], exif: bool = False) -> tuple[int, int]:
    """The (width, height) of what `read_image` returns, from the header alone."""
    if is_raster(Path(path)):
        return Raster(Path(path)).size
    with _open(path) as image:
        width, height = image.size
        # The base method, because PNG's own decodes the pixels to look for a tag after them.
        turned = exif and Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        # Pillow always turns a TIFF, and gives its size as turned.
        swap = turned in _QUARTER_TURNS and image.format != "TIFF"
        return (height, width) if swap else (width, height)


def _check_pixels(path: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"{path}: has more than the limit of {MAX_PIXELS} pixels")


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    try:
        with Path(path).open("rb") as stream:
            image = Image.open(stream)
            _check_pixels(path, *image.size)
            yield image
    except Image.UnidentifiedImageError:
        raise UserError(f"{path}: not an image in a known format") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: cannot read the image: {error}") from None
