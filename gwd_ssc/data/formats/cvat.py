"""CVAT for images 1.1: one XML file with the boxes, polygons, ellipses and masks of every image."""

import html
import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from gwd_ssc.data import fields, shapes, sniffing
from gwd_ssc.data.exports import Entry, ExportReader
from gwd_ssc.data.records import Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, line_of


class CVAT(ExportReader):
    layout = "annotations.xml, and the images in images/ or images/<subset>/"
    file_suffixes = (".xml",)

    def is_own(self, path: Path) -> bool:
        if sniffing.root_tag(path) != "annotations":
            return False
        return sniffing.contains(path, r"<(meta>|track\s|image\s[^<>]*\bname\s*=)")

    def subsets(self, path: Path) -> list[str]:
        """A project's export says of each image which subset it is in."""
        pattern = r"""<image\s(?:[^<>]*?\bsubset\s*=\s*("[^"<>]*"|'[^'<>]*'))?"""
        quoted = sniffing.distinct_matches(path, pattern)
        return list(dict.fromkeys(html.unescape(name[1:-1]).strip() for name in quoted))

    def parse(self, file: File, faults: Faults) -> list[Entry]:
        root = file.xml()
        if root.tag != "annotations":
            raise ValueError(f"expected <annotations>, found <{root.tag}>")
        if root.find("track") is not None:
            raise ValueError("holds the tracks of a video; export it as 'CVAT for images'")

        def parse_image(image: Element) -> Entry:
            name = fields.attribute(image, "name")
            drawn = ((line_of(shape), shape) for shape in image)
            parts = fields.parse_each(file.path, drawn, _parse, faults)
            record = Record.of(name, file.path, shapes.join_groups(parts))
            size = image.get("width"), image.get("height")
            return Entry(record, name, size, image.get("subset", "").strip())

        images = ((line_of(image), image) for image in root.iterfind("image"))
        return [entry for _, entry in fields.parse_each(file.path, images, parse_image, faults)]


READER = CVAT()


def _parse(shape: Element) -> tuple[Instance, str | None] | None:
    """A shape and its group."""
    if shape.tag == "tag":  # A label of the whole image.
        return None
    label = fields.class_name(fields.attribute(shape, "label"))
    attributes = {one.get("name", "").lower(): one.text for one in shape.iterfind("attribute")}
    instance = Instance(_outline(shape), label, fields.is_ignored(attributes))
    group = shape.get("group_id", "0")
    return instance, None if group == "0" else group


def _outline(shape: Element) -> list[float]:
    def values(*names: str) -> list[float]:
        return fields.numbers([fields.attribute(shape, name) for name in names])

    angle = math.radians(fields.number(shape.get("rotation", 0)))  # Clockwise about the centre.
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        return fields.turned_box(left, top, right - left, bottom - top, angle)
    if shape.tag == "polygon":
        return fields.coordinates(fields.split(fields.attribute(shape, "points")))
    if shape.tag == "ellipse":
        x, y, x_radius, y_radius = values("cx", "cy", "rx", "ry")
        return shapes.ellipse(x, y, x_radius, y_radius, angle)
    if shape.tag == "mask":
        left, top = values("left", "top")
        return shapes.mask_outline(_mask(shape), left, top)
    raise ValueError(f"a <{shape.tag}> is not an outline; draw a box, polygon, ellipse or mask")


def _mask(shape: Element) -> np.ndarray:
    """Runs of unset and set pixels in turn, row by row within the mask's box."""
    height, width = shapes.mask_size(*(fields.attribute(shape, n) for n in ("height", "width")))
    runs = shapes.run_lengths(fields.split(fields.attribute(shape, "rle")), height * width)
    is_set = np.arange(len(runs)) % 2 == 1
    return np.repeat(is_set, runs).reshape(height, width)
