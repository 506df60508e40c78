"""CVAT for images 1.1: one XML file of rotated boxes and polygons."""

import math
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from gwd_ssc.data.writers.writer import PLACES, LabelledImage, Shape, Writer
from gwd_ssc.geometry.polygons import signed_areas

_IGNORE = "ignore"
_SQUARE_ENOUGH = 0.01  # Pixels.


class CVAT(Writer):
    split_file = "annotations.xml"

    def split_text(self, images: Sequence[LabelledImage]) -> Iterator[str]:
        yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
        yield _text(_meta(self.number_classes(images), len(images)))
        for number, (name, (width, height), shapes) in enumerate(images):
            image = Element("image", id=str(number), name=name)
            image.attrib.update(width=str(width), height=str(height))
            image.extend(map(_element, shapes))
            yield _text(image)
        yield "</annotations>\n"


WRITER = CVAT


def _text(element: Element) -> str:
    indent(element, level=1)
    return f"  {tostring(element, encoding='unicode')}\n"


def _add_texts(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = text


def _meta(names: Iterable[str], count: int) -> Element:
    meta = Element("meta")
    task = SubElement(meta, "task")
    _add_texts(task, size=str(count), mode="annotation")
    labels = SubElement(task, "labels")
    for name in names:
        label = SubElement(labels, "label")
        _add_texts(label, name=name, type="any")
        flag = SubElement(SubElement(label, "attributes"), "attribute")
        _add_texts(flag, name=_IGNORE, mutable="False", input_type="checkbox")
        _add_texts(flag, default_value="false", values="false")
    return meta


def _element(shape: Shape) -> Element:
    source = "manual" if shape.score is None else "auto"
    common = {"label": shape.label, "source": source, "occluded": "0", "z_order": "0"}
    if box := _rotated_box(shape.points):
        element = Element("box", common | box)
    else:
        points = ";".join(f"{x},{y}" for x, y in shape.points.round(PLACES).tolist())
        element = Element("polygon", common, points=points)
    if shape.ignore:
        SubElement(element, "attribute", name=_IGNORE).text = "true"
    return element


def _rotated_box(points: np.ndarray) -> dict[str, str] | None:
    """The attributes of a rectangle, which CVAT then keeps square-cornered as it is dragged."""
    if len(points) != 4:
        return None
    corners = points if signed_areas(points[None])[0] > 0 else points[::-1]
    first, second, third, fourth = corners
    centre = corners.mean(axis=0)
    is_parallelogram = math.dist(first + third, second + fourth) < _SQUARE_ENOUGH
    has_equal_diagonals = abs(math.dist(first, third) - math.dist(second, fourth)) < _SQUARE_ENOUGH
    sides = np.array([math.dist(first, second), math.dist(second, third)])
    if not (is_parallelogram and has_equal_diagonals and sides.all()):
        return None
    dx, dy = second - first
    degrees = round(math.degrees(math.atan2(dy, dx)), 4) % 360
    edges = np.concatenate([centre - sides / 2, centre + sides / 2]).round(PLACES).tolist()
    box = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, edges), strict=True))
    return {**box, "rotation": f"{degrees:.4f}"}
