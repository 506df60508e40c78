"""Decoding images of any common kind to RGB."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps

from gwd_ssc.errors import UserError
from gwd_ssc.io.headers import Header, ImageFile, naming_faults, read_header
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule, lay_on_ground, to_bytes
from gwd_ssc.io.pages import PageStream
from gwd_ssc.io.rasters import Raster

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".png", ".bmp"),
    *(".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"),
)
MAX_PIXELS = 2**30  # DOTA 2.0 reaches 29,200 x 27,620, three quarters of this.

_QUARTER_TURNS = (5, 6, 7, 8)  # The EXIF orientations that swap width and height.
_MIRRORS_X, _MIRRORS_Y = (2, 3, 7, 8), (3, 4, 6, 7)  # Those that reverse a stored axis.

# Pillow's own limit is global, and is consulted again while cropping or decoding TIFF.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(path: ImageFile, exif: bool = False, rule: PixelRule = DEFAULT_RULE) -> np.ndarray:
    """A writable (H, W, 3) uint8 RGB array, turned upright by its EXIF tag if `exif`."""
    return np.array(decode(path, exif, rule))


def decode(path: ImageFile, exif: bool, rule: PixelRule = DEFAULT_RULE) -> Image.Image:
    """`read_image` without the copy into an array."""
    header = read_header(path)
    if header.needs_gdal:
        raster = Raster(header, rule)
        _check_pixels(header, *raster.size)
        image = Image.fromarray(raster.reduced(*raster.size))
        image.getexif()[ExifTags.Base.Orientation] = read_orientation(header, exif)
        ImageOps.exif_transpose(image, in_place=True)
        return image
    with _open(header) as image:
        image.load()
        if exif:
            ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image, rule, header)


def to_rgb(
    image: Image.Image, rule: PixelRule = DEFAULT_RULE, header: Header | None = None
) -> Image.Image:
    """A decoded image under the one rule for pixels. `header` is that of its file."""
    is_deep = image.mode.startswith(("I", "F"))
    if not (is_deep or rule.bands or rule.byte_limits):
        if not image.has_transparency_data:
            return image if image.mode == "RGB" else image.convert("RGB")
        if not (header and header.is_mapped()):
            return _lay_on_white(image)
    values, opacity = _split_alpha(image, is_deep, rule)
    bands = rule.bands_of(header or "the image", values.shape[2])
    shown = None if opacity is None else opacity > 0
    pixels = to_bytes(values[..., np.subtract(bands, 1)], rule, shown)
    if opacity is not None and opacity.min() < 255:
        pixels = lay_on_ground(pixels, opacity, header is not None and header.is_mapped())
    return Image.fromarray(pixels if len(bands) == 3 else pixels[..., 0]).convert("RGB")


def image_size(path: ImageFile, exif: bool = False) -> tuple[int, int]:
    """The (width, height) of what `read_image` returns, from the header alone."""
    header = read_header(path)
    if header.needs_gdal:
        width, height = Raster(header).size
        orientation = read_orientation(header, exif)
    else:
        with _open(header) as image:
            width, height = image.size
            # Pillow always turns a TIFF, and gives its size as turned.
            orientation = _exif_orientation(image) if exif and image.format != "TIFF" else 1
    return (height, width) if orientation in _QUARTER_TURNS else (width, height)


def read_orientation(header: Header, exif: bool = True) -> int:
    """The EXIF orientation by which `decode` turns the image. A TIFF is always turned."""
    if header.driver == "GTiff":
        return header.orientation
    if not exif or header.driver in ("JP2OpenJPEG", "PNM"):
        return 1
    with _open(header) as image:
        return _exif_orientation(image)


def upright_to_stored(orientation: int, upright_size: tuple[int, int]) -> np.ndarray:
    """The (2, 3) affine map from the pixels of an upright image back to those in its file."""
    matrix = np.eye(2, 3)
    width, height = upright_size
    if orientation in _QUARTER_TURNS:
        matrix = matrix[[1, 0]]
        width, height = height, width
    if orientation in _MIRRORS_X:
        matrix[0] = (0, 0, width) - matrix[0]
    if orientation in _MIRRORS_Y:
        matrix[1] = (0, 0, height) - matrix[1]
    return matrix


def _exif_orientation(image: Image.Image) -> int:
    # The base method, because PNG's own decodes the pixels to look for a tag after them.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def _lay_on_white(image: Image.Image) -> Image.Image:
    """`lay_on_ground` without the arrays, for the many ordinary PNGs that have an alpha band."""
    image = image if image.mode == "RGBA" else image.convert("RGBA")
    ground = Image.new("RGB", image.size, "white")
    ground.paste(image, mask=image)
    return ground


def _split_alpha(
    image: Image.Image, is_deep: bool, rule: PixelRule
) -> tuple[np.ndarray, np.ndarray | None]:
    """(H, W, bands) values, and any (H, W) opacities."""
    if is_deep:
        grey = np.asarray(image)
        clear = image.info.get("transparency")
        return grey[..., None], None if clear is None else (grey != clear) * np.uint8(255)
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB")), None
    values = np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))
    alpha_is_a_band = rule.bands is not None and 4 in rule.bands
    return values, None if alpha_is_a_band else values[..., 3]


def _check_pixels(header: Header, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"{header}: has more than the limit of {MAX_PIXELS} pixels")


@contextmanager
def _open(header: Header) -> Iterator[Image.Image]:
    page = header.page
    with naming_faults(header), PageStream(page) if page else header.path.open("rb") as stream:
        image = Image.open(stream)
        _check_pixels(header, *image.size)
        yield image
