"""Whether a picture was labelled before or after its EXIF rotation."""

import os

from gwd_ssc.data.fields import numbers
from gwd_ssc.io.images import image_size


def labelled_upright(path: str | os.PathLike[str], width: object, height: object) -> bool:
    """Whether labels made on a `width` x `height` picture saw it after its EXIF rotation.

    Labelling tools do rotate it, so only a stated size that fits the stored pixels alone says no.
    """
    stated = tuple(numbers([width or 0, height or 0]))
    if not all(stated):
        return True
    for exif in (True, False):
        size = image_size(path, exif)
        if size == stated:
            return exif
    raise ValueError(f"labels a {width} x {height} picture, but {path} is {size[0]} x {size[1]}")
