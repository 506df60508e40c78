"""COCO JSON as labelling tools export it: polygons, run-length masks, and boxes, turned or not."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gwd_ssc.data import fields, shapes, sniffing
from gwd_ssc.data.exports import Entry, ExportReader, Part
from gwd_ssc.data.finding import MissingSplitError
from gwd_ssc.data.records import Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

# detectron2's `BoxMode`, by number and by name.
_CORNERS = ("0", "XYXY_ABS")
_SIZED = ("1", "XYWH_ABS")
_ROTATED = ("4", "XYWHA_ABS")
# pycocotools trusts its input: six bits a character, of which the last must end a number.
_PACKED_RUNS = re.compile("(?:[P-o]{0,6}[0-O])+")


class COCO(ExportReader):
    layout = (
        "annotations/instances_<split>.json, <split>.json, <split>/_annotations.coco.json or one "
        "JSON file of any name, and the images in <split>/, images/<split>/ or images/"
    )
    file_suffixes = (".json",)
    usual_files = (
        *("annotations/instances_{}.json", "annotations/instances_{}2017.json"),
        *("annotations/instances_{}2014.json", "annotations/{}.json", "instances_{}.json"),
        *("{}.json", "{}/_annotations.coco.json", "{}/annotations.json"),
    )

    def is_own(self, path: Path) -> bool:
        has_list = sniffing.contains(path, r'"images"\s*:\s*\[')
        return has_list and sniffing.has_keys(path, "file_name", "categories")

    def locate(self, path: Path, split: str) -> list[Part]:
        parts = super().locate(path, split)
        if all(sniffing.contains(part.file, r'"images"\s*:\s*\[\s*\]') for part in parts):
            raise MissingSplitError(f"{parts[0].file}: lists no images")
        return parts

    def parse(self, file: File, faults: Faults) -> list[Entry]:
        content = file.json()
        images = fields.by_id(content, "images", "file_name")
        categories = fields.by_id(content, "categories", "name")
        # detectron2's own export drops `bbox_mode`, but signs its work.
        by_detectron2 = "for Detectron2" in str(content.get("info"))

        def parse(item: Any) -> tuple[str, Instance]:
            image_id = fields.reference(item, "image_id", images, "images")
            category_id = fields.reference(item, "category_id", categories, "categories")
            name = fields.class_name(categories[category_id]["name"])
            ignore = _is_crowd(item) or fields.flag(item, "ignore")
            return image_id, Instance(_outline(item, ignore, by_detectron2), name, ignore)

        items = fields.member(content, "annotations", list) if "annotations" in content else []
        found: dict[str, list[shapes.Placed]] = {key: [] for key in images}
        for place, (key, one) in fields.parse_list(file.path, "annotations", items, parse, faults):
            found[key].append((place, one))
        entries = []
        for key, image in images.items():
            record = Record.of(key, file.path, found[key])
            size = image.get("width"), image.get("height")
            entries.append(Entry(record, image["file_name"], size))
        return entries


READER = COCO()


def _is_crowd(item: dict[str, Any]) -> bool:
    """CVAT marks every mask as a crowd, and is known by the `attributes` that it adds."""
    is_mask = isinstance(item.get("segmentation"), dict)
    is_cvat_mask = is_mask and isinstance(item.get("attributes"), dict)
    return fields.flag(item, "iscrowd") and not is_cvat_mask


def _outline(item: dict[str, Any], ignore: bool, by_detectron2: bool) -> list[float]:
    segmentation = item.get("segmentation")
    if isinstance(segmentation, list) and any(part != [] for part in segmentation):
        return shapes.joined([fields.coordinates(part) for part in _polygons(segmentation)])
    if segmentation and not isinstance(segmentation, list) and not (ignore and "bbox" in item):
        return _mask_outline(segmentation)
    return _box(item, by_detectron2)


def _polygons(segmentation: list[Any]) -> list[list[Any]]:
    """COCO has a list of polygons, but some tools write the numbers or the points of just one."""
    are_lists = all(isinstance(part, list) for part in segmentation)
    if not are_lists or all(len(part) == 2 for part in segmentation):
        return [segmentation]
    return [part for part in segmentation if part]


def _mask_outline(mask: Any) -> list[float]:
    import pycocotools.mask

    size = fields.member(mask, "size", list)
    if len(size) != 2:
        raise ValueError(f"a mask's 'size' should be its height and width, not {len(size)} values")
    height, width = shapes.mask_size(*size)
    counts = fields.member(mask, "counts", object)
    if isinstance(counts, list):
        runs = {"size": [height, width], "counts": shapes.run_lengths(counts, height * width)}
        packed = pycocotools.mask.frPyObjects(runs, height, width)
        return shapes.mask_outline(pycocotools.mask.decode(packed))
    if not (isinstance(counts, str) and _PACKED_RUNS.fullmatch(counts)):
        raise ValueError("a mask's 'counts' should be run lengths, as a list or as COCO packs them")
    pixels = pycocotools.mask.decode({"size": [height, width], "counts": counts})
    # Past the end of runs that are too short, pycocotools leaves whatever the memory held.
    if pycocotools.mask.encode(pixels)["counts"] != counts.encode():
        raise ValueError(f"the mask's runs should add up to its {height * width} pixels")
    return shapes.mask_outline(pixels)


def _box(item: dict[str, Any], by_detectron2: bool) -> list[float]:
    values = fields.member(item, "bbox", list)
    mode = str(item.get("bbox_mode", "")).removeprefix("BoxMode.")
    if len(values) == 5:
        return _rotated_box(values, is_detectron2=mode in _ROTATED or (by_detectron2 and not mode))
    if mode in _CORNERS and len(values) == 4:
        return fields.upright_box(*fields.numbers(values))
    if mode and mode not in _SIZED:
        raise ValueError(f"'bbox_mode' {mode} is no box in pixels with {len(values)} values")
    corners = fields.sized_box(values)
    attributes = item.get("attributes")  # Where CVAT keeps the angle of a rotated box.
    degrees = fields.number(attributes.get("rotation", 0)) if isinstance(attributes, dict) else 0
    if not degrees:
        return corners
    left, top, width, height = fields.numbers(values)
    return fields.turned_box(left, top, width, height, math.radians(degrees))


def _rotated_box(values: Sequence[Any], is_detectron2: bool) -> list[float]:
    if not is_detectron2:
        raise ValueError(
            "a 'bbox' of five values is ambiguous. If it is detectron2's (the centre, and degrees "
            "anticlockwise), add \"bbox_mode\": 4; otherwise put its corners in 'segmentation'"
        )
    x, y, width, height, degrees = fields.numbers(values)
    return fields.rotated_box(x, y, width, height, -math.radians(degrees))
