"""Pascal VOC's XML and its oriented dialects: roLabelImg, DIOR-R, FAIR1M and DroneVehicle."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from gwd_ssc.data import fields, shapes, sniffing
from gwd_ssc.data.orientation import labelled_upright
from gwd_ssc.data.per_image import PerImageReader
from gwd_ssc.data.records import Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, line_of

_DIOR_CORNERS = ("left_top", "right_top", "right_bottom", "left_bottom")


class VOC(PerImageReader):
    layout = (
        "<split>/, with each image and its .xml anywhere below, "
        "or ImageSets/Main/<split>.txt, Annotations/ and JPEGImages/"
    )
    suffixes = (".xml",)
    background = True  # LabelImg saves no file for an image on which nothing was drawn.

    def is_own(self, path: Path) -> bool:
        return sniffing.root_tag(path) == "annotation"

    def label_files(self, folder: Path) -> list[Path]:
        files = [file for file in super().label_files(folder) if not _is_gdal_sidecar(file)]
        # DIOR-R has upright boxes of the same objects in the next folder.
        return _preferring("oriented bounding boxes", files, folder)

    def image_files(self, folder: Path) -> list[Path]:
        # The folders beside it hold masks under the images' names.
        return _preferring("jpegimages", super().image_files(folder), folder)

    def parse(self, file: File, faults: Faults) -> tuple[Record, Element]:
        root = file.xml()
        if root.tag != "annotation":
            raise ValueError(f"expected an <annotation>, found <{root.tag}>")
        objects = ((line_of(element), element) for element in root.iter("object"))
        found = fields.parse_each(file.path, objects, _parse, faults)
        return Record.of(file.stem, file.path, found), root

    def fit(self, record: Record, image: Path, content: Element) -> None:
        width, height = (content.findtext(f"size/{side}", "") for side in ("width", "height"))
        record.exif = labelled_upright(image, width.strip(), height.strip())


READER = VOC()


def _is_gdal_sidecar(file: Path) -> bool:
    return file.name.lower().endswith(".aux.xml")


def _preferring(prefix: str, files: list[Path], root: Path) -> list[Path]:
    """The files under a folder whose name starts with `prefix`, or all if there is none."""
    folders = {file.parent for file in files}
    preferred = {
        folder
        for folder in folders
        if any(name.lower().startswith(prefix) for name in folder.relative_to(root).parts)
    }
    return [file for file in files if file.parent in (preferred or folders)]


def _parse(element: Element) -> Instance:
    units = element.findtext("coordinate", "pixel").strip()  # FAIR1M states them.
    if units.lower() != "pixel":
        raise ValueError(f"the coordinates should be in pixels, not {units!r}")
    name_tag = "name" if element.find("possibleresult") is None else "possibleresult/name"
    name = fields.class_name(fields.child_text(element, name_tag))
    difficult = fields.flag({"difficult": element.findtext("difficult")}, "difficult")
    return Instance(_outline(element), name, difficult)


def _outline(element: Element) -> list[float]:
    """The tightest of the shapes that an object has."""
    for tag, read in _SHAPES.items():
        shape = element.find(tag)
        if shape is None:
            continue
        if tag == "bndbox" and (degrees := _degrees_from_cvat(element)):
            left, top, _, _, right, bottom, _, _ = read(shape)
            return fields.turned_box(left, top, right - left, bottom - top, math.radians(degrees))
        return read(shape)
    raise ValueError(f"<object> has none of {', '.join(f'<{tag}>' for tag in _SHAPES)}")


def _values(shape: Element, *tags: str) -> list[float]:
    return fields.numbers([fields.child_text(shape, tag) for tag in tags])


def _rotated_box(shape: Element) -> list[float]:
    """roLabelImg's centre, sides and radians clockwise, or DIOR-R's corners."""
    if shape.find("x_left_top") is None:
        return fields.rotated_box(*_values(shape, "cx", "cy", "w", "h", "angle"))
    return _values(shape, *(f"{axis}_{corner}" for corner in _DIOR_CORNERS for axis in "xy"))


def _numbered_corners(shape: Element) -> list[float]:
    """`<x1>`, `<y1>`, `<x2>` and so on."""
    texts = {child.tag: child.text for child in shape}
    count = max(1, (len(texts) + 1) // 2)
    tags = [f"{axis}{number}" for number in range(1, count + 1) for axis in "xy"]
    if missing := [tag for tag in tags if tag not in texts]:
        raise ValueError(f"<{shape.tag}> has no <{missing[0]}>")
    return fields.numbers([texts[tag] for tag in tags])


def _ring(shape: Element) -> list[float]:
    """FAIR1M's `<point>x,y</point>`, with the first again at the end."""
    points = [fields.split(point.text or "") for point in shape.iter("point")]
    return shapes.without_closing_point(fields.coordinates(points))


def _upright_box(shape: Element) -> list[float]:
    return fields.box_between(_values(shape, "xmin", "ymin", "xmax", "ymax"))


def _degrees_from_cvat(element: Element) -> float:
    """The degrees of a rotated box that CVAT exported, which it keeps among the attributes."""
    for attribute in element.iterfind("attributes/attribute"):
        if attribute.findtext("name") == "rotation":
            return fields.number(fields.child_text(attribute, "value"))
    return 0


_SHAPES = {
    "robndbox": _rotated_box,
    "polygon": _numbered_corners,
    "points": _ring,
    "bndbox": _upright_box,
    "point": lambda shape: _values(shape, "x", "y"),  # DroneVehicle has a few.
}
