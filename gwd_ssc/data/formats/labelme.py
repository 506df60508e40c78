"""LabelMe, and the tools that share its files: a JSON file of `shapes` for each labelled image."""

import base64
import binascii
import hashlib
import io
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gwd_ssc.data import fields, shapes, sniffing
from gwd_ssc.data.orientation import labelled_upright
from gwd_ssc.data.per_image import PerImageReader
from gwd_ssc.data.records import Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, atomic_write

_OUTLINES = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral")
_BACKGROUND = "_background_"  # Drawn over an object to cut a hole in it.


class LabelMe(PerImageReader):
    layout = "<split>/, with each image and its .json anywhere below"
    suffixes = (".json",)
    background = True  # LabelMe saves no file for an image on which nothing was drawn.

    def is_own(self, path: Path) -> bool:
        return sniffing.has_keys(path, "shapes")

    def parse(self, file: File, faults: Faults) -> tuple[Record, Any]:
        content = file.json()
        drawn = fields.member(content, "shapes", list)
        parts = fields.parse_list(file.path, "shapes", drawn, _parse, faults)
        return Record.of(file.stem, file.path, shapes.join_groups(parts)), content

    def find_image(self, labels: Path, content: Any) -> Path | None:
        """The file that it names, or else the copy that it holds."""
        written = str(content.get("imagePath") or "").replace("\\", "/")
        named = Path(os.path.normpath(labels.parent / written))
        if os.path.isfile(named):  # noqa: PTH113 (false for a name that is too long, too)
            return named
        if content.get("imageData"):
            return _cached_copy(labels, _decode(content, "imageData"))
        return None

    def fit(self, record: Record, image: Path, content: Any) -> None:
        record.exif = labelled_upright(image, content.get("imageWidth"), content.get("imageHeight"))


READER = LabelMe()


def _parse(shape: Any) -> tuple[Instance, str | None] | None:
    """A shape and its group."""
    label = fields.class_name(fields.member(shape, "label", str))
    if label == _BACKGROUND:
        return None
    ignore = fields.is_ignored(shape, shape.get("flags"))
    group = shape.get("group_id")
    return Instance(_outline(shape), label, ignore), None if group in (None, "") else str(group)


def _outline(shape: dict[str, Any]) -> list[float]:
    points = fields.coordinates(fields.member(shape, "points", list))
    kind = str(shape.get("shape_type") or "polygon").strip().lower()
    if kind == "rectangle" and len(points) == 4:
        return fields.box_between(points)
    if kind == "circle" and len(points) == 4:
        radius = math.dist(points[:2], points[2:])
        return shapes.ellipse(points[0], points[1], radius, radius)
    if kind == "mask":  # A picture of the box between the points.
        return shapes.mask_outline(_mask(shape), int(min(points[::2])), int(min(points[1::2])))
    if kind not in _OUTLINES:
        raise ValueError(f"a {kind!r} is not an outline; draw a polygon, rectangle or circle")
    return points


def _mask(shape: dict[str, Any]) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(_decode(shape, "mask")), formats=["PNG"]) as picture:
            shapes.mask_size(picture.height, picture.width)
            return np.asarray(picture.convert("L"))
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("'mask' is not a readable PNG") from None


def _decode(parent: dict[str, Any], key: str) -> bytes:
    try:
        return base64.b64decode(fields.member(parent, key, str))
    except binascii.Error:
        raise ValueError(f"{key!r} is not valid base64") from None


def _cached_copy(labels: Path, data: bytes) -> Path:
    """The image as a file in the user's cache, because the dataset's folder is only read."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "TIFF", "BMP", "WEBP"]) as image:
            suffix = ".jpg" if image.format == "MPO" else f".{image.format}".lower()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("'imageData' is not an image in a known format") from None
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    digest = hashlib.sha256(data).hexdigest()[:16]
    path = cache / "gwd_ssc" / "embedded" / digest / f"{labels.stem}{suffix}"
    if not path.is_file():
        with atomic_write(path) as temporary:
            temporary.write_bytes(data)
    return path
