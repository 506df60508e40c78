"""Decoding an image at a half, a quarter or an eighth of its size."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from gwd_ssc.io.images import MAX_PIXELS, decode
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule

REDUCTIONS = (1, 2, 4, 8)  # Those that JPEG has built in.


def reduction_for(factor: float) -> int:
    """The largest reduction that leaves an image at least `factor` of its size."""
    return max((k for k in REDUCTIONS if k * factor <= 1), default=1)


def read_reduced(path: Path, exif: bool, rule: PixelRule, reduction: int) -> np.ndarray:
    """`read_image`, with each square of `reduction` pixels a side averaged into one.

    The squares start at the top left, so coordinates are divided by exactly `reduction`.
    """
    if reduction == 1:
        return np.array(decode(path, exif, rule))
    image = _reduced_jpeg(path, exif, reduction) if rule == DEFAULT_RULE else None
    return np.array(image or decode(path, exif, rule).reduce(reduction))


def _reduced_jpeg(path: Path, exif: bool, reduction: int) -> Image.Image | None:
    """None unless it is a sound colour JPEG. `decode` reads the rest, or names their fault."""
    faults = OSError, SyntaxError, ValueError, Image.DecompressionBombError
    with suppress(*faults), path.open("rb") as stream:
        image = Image.open(stream, formats=["JPEG"])
        width, height = image.size
        # Turning would bring a last, partial square to the top or the left.
        whole_squares = width % reduction == height % reduction == 0
        if image.mode == "RGB" and width * height <= MAX_PIXELS and (whole_squares or not exif):
            image.draft("RGB", (max(width // reduction, 1), max(height // reduction, 1)))
            if image.size == (-(-width // reduction), -(-height // reduction)):
                image.load()
                if exif:
                    ImageOps.exif_transpose(image, in_place=True)
                return image
    return None
