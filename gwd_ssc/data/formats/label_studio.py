"""Label Studio's JSON and JSON-MIN: a list of tasks, with regions in percent of the image."""

import math
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from gwd_ssc.data import fields, shapes, sniffing
from gwd_ssc.data.exports import Entry, ExportReader
from gwd_ssc.data.records import TEXT, Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, suffix_of
from gwd_ssc.io.images import IMAGE_SUFFIXES

Region = dict[str, Any]

_SIZE_KEYS = ("original_width", "original_height")
_SHAPE_KEYS = ("x", "points", "rle", "vertices", "imageDataURL")
_UNNAMED = "object"


class LabelStudio(ExportReader):
    layout = "the exported JSON file, and the images anywhere beside or below it"
    file_suffixes = (".json",)

    def is_own(self, path: Path) -> bool:
        is_list = sniffing.head(path).lstrip().startswith("[")
        return is_list and sniffing.has_keys(path, *_SIZE_KEYS)

    def parse(self, file: File, faults: Faults) -> list[Entry]:
        tasks = file.json()
        if not isinstance(tasks, list):
            raise ValueError("expected a list of tasks")

        def parse_task(task: Any) -> Entry:
            if not isinstance(task, dict):
                raise ValueError("expected an object")
            name = _image_name(task)
            regions = _regions(task) if "data" in task else _brief_regions(task)
            if regions is None:
                return Entry(None, name)
            found = fields.parse_list(file.path, f"{name}, regions", regions, _parse, faults)
            width, height = (regions[0].get(key) if regions else None for key in _SIZE_KEYS)
            return Entry(Record.of(name, file.path, found), name, (width, height))

        parsed = fields.parse_list(file.path, "tasks", tasks, parse_task, faults)
        return [entry for _, entry in parsed]


READER = LabelStudio()


def _image_name(task: dict[str, Any]) -> str:
    """The path in the task's link to its image, which may be under any key."""
    data = fields.member(task, "data", dict) if "data" in task else task
    for value in [data.get("image"), *data.values()]:
        if not isinstance(value, str):
            continue
        link = urlsplit(value)
        local_files = parse_qs(link.query).get("d")  # As in `/data/local-files/?d=a/b.jpg`.
        for path in local_files or [unquote(link.path), value]:
            if suffix_of(path) in IMAGE_SUFFIXES:
                return path
    raise ValueError("names no image")


def _regions(task: dict[str, Any]) -> list[Region] | None:
    """Those of the annotation marked as ground truth, or else the latest. None if there is none."""
    key = "completions" if "completions" in task else "annotations"  # Its name before 1.0.
    annotations = fields.member(task, key, list) if key in task else []
    submitted = []
    for annotation in annotations:
        fields.member(annotation, "result", list)
        if not fields.flag(annotation, "was_cancelled"):
            submitted.append(annotation)
    if not submitted:
        return None
    chosen = max(
        reversed(submitted),
        key=lambda one: (fields.flag(one, "ground_truth"), str(one.get("updated_at") or "")),
    )
    # A region's shape, class and text can be results of their own, with one id.
    regions: dict[object, Region] = {}
    for number, result in enumerate(chosen["result"]):
        if fields.member(result, "type", str) == "relation":
            continue
        size = {key: result[key] for key in _SIZE_KEYS if key in result}
        region = regions.setdefault(str(result["id"]) if result.get("id") else number, {})
        region.update(fields.member(result, "value", dict), **size)
    return list(filter(_has_shape, regions.values()))


def _brief_regions(task: dict[str, Any]) -> list[Region] | None:
    """JSON-MIN lists them under each control's name, so that a shape may be there twice."""
    if not task.get("annotation_id", True):
        return None
    lists = (value for value in task.values() if isinstance(value, list))
    regions: dict[str, Region] = {}
    for region in (item for items in lists for item in items if _has_shape(item)):
        shape = [region.get(key) for key in (*_SHAPE_KEYS, "y", "width", "height", "rotation")]
        regions.setdefault(repr(shape), {}).update(region)
    return list(regions.values()) if regions or "annotation_id" in task else None


def _has_shape(region: Any) -> bool:
    return isinstance(region, dict) and any(key in region for key in _SHAPE_KEYS)


def _parse(region: Region) -> Instance:
    keys = [key for key in region if key.endswith("labels")]
    names = [str(name) for key in keys for name in fields.member(region, key, list)]
    if len(set(names)) > 1:
        raise ValueError(f"has several classes: {', '.join(names)}")
    if keys and not names:
        raise ValueError("has no class")
    unnamed = TEXT if "text" in region else _UNNAMED  # The project has no classes at all.
    return Instance(_outline(region), fields.class_name(names[0]) if names else unnamed)


def _outline(region: Region) -> list[float]:
    def values(*keys: str) -> np.ndarray:
        return np.array(fields.numbers([fields.member(region, key, object) for key in keys]))

    size = values(*_SIZE_KEYS)
    to_pixels = size / 100
    if "rle" in region:
        height, width = shapes.mask_size(size[1], size[0])
        return shapes.mask_outline(_brush_mask(fields.member(region, "rle", list), height, width))
    if "points" in region:
        points = np.reshape(fields.coordinates(fields.member(region, "points", list)), (-1, 2))
        return (points * to_pixels).ravel().tolist()
    angle = math.radians(fields.number(region.get("rotation") or 0))
    if "radiusX" in region:
        x, y = values("x", "y") * to_pixels
        x_radius, y_radius = values("radiusX", "radiusY") * to_pixels
        return shapes.ellipse(x, y, x_radius, y_radius, angle)
    if "height" not in region:
        raise ValueError("is not an outline; draw a rectangle, polygon, ellipse or brush stroke")
    # A rectangle turns clockwise about its corner (x, y), and in pixels rather than in percent.
    left, top = values("x", "y") * to_pixels
    width, height = values("width", "height") * to_pixels
    x = left + (width * math.cos(angle) - height * math.sin(angle)) / 2
    y = top + (width * math.sin(angle) + height * math.cos(angle)) / 2
    return fields.rotated_box(x, y, abs(width), abs(height), angle)


def _brush_mask(packed: list[Any], height: int, width: int) -> np.ndarray:
    """The alpha of an RGBA picture that was packed into a stream of bits.

    A header gives the count of values, their width, and four widths of a run's length. Each run
    then has a bit for whether it repeats one value, which of those widths it uses, and its length.
    """
    if not all(isinstance(byte, int) and 0 <= byte < 256 for byte in packed):
        raise ValueError("'rle' should be a list of bytes")
    bits = "".join(f"{byte:08b}" for byte in packed)
    position = 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("'rle' ends too early")
        return int(bits[position - count : position], 2)

    if take(32) != height * width * 4:
        raise ValueError(f"'rle' is not a picture of {width} x {height} pixels")
    value_bits = take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    channels = np.zeros(height * width * 4, dtype=bool)
    start = 0
    while start < len(channels):
        repeats = take(1)
        end = min(start + take(length_bits[take(2)]) + 1, len(channels))
        count = 1 if repeats else end - start
        channels[start:end] = [take(value_bits) > 0 for _ in range(count)]
        start = end
    return channels.reshape(height, width, 4)[..., 3]
