"""COCO: one JSON file of images, classes and polygons."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from gwd_ssc.data.writers.writer import PLACES, LabelledImage, Shape, Writer
from gwd_ssc.geometry.polygons import signed_areas


class COCO(Writer):
    split_file = "annotations.json"

    def split_text(self, images: Sequence[LabelledImage]) -> Iterator[str]:
        numbers = self.number_classes(images)
        categories = [
            {"id": number + 1, "name": name, "supercategory": ""}
            for name, number in numbers.items()
        ]
        entries = [
            {"id": image_id, "file_name": name, "width": width, "height": height}
            for image_id, (name, (width, height), _) in enumerate(images, 1)
        ]
        head = {"info": {}, "licenses": [], "categories": categories, "images": entries}
        yield json.dumps(head).removesuffix("}") + ', "annotations": ['
        shapes = ((i, shape) for i, image in enumerate(images, 1) for shape in image.shapes)
        for number, (image_id, shape) in enumerate(shapes, 1):
            ids = {"id": number, "image_id": image_id, "category_id": numbers[shape.label] + 1}
            yield ("\n" if number == 1 else ",\n") + json.dumps(ids | _entry(shape))
        yield "\n]}\n"


WRITER = COCO


def _entry(shape: Shape) -> dict[str, Any]:
    points = shape.points.round(PLACES)
    corner = points.min(axis=0)
    sides = (points.max(axis=0) - corner).round(PLACES)
    entry = {
        "segmentation": [points.ravel().tolist()],
        "bbox": [*corner.tolist(), *sides.tolist()],
        "area": round(abs(float(signed_areas(points[None])[0])), PLACES),
        "iscrowd": int(shape.ignore),
    }
    if shape.ignore:
        entry["ignore"] = 1
    if shape.score is not None:
        entry["score"] = round(shape.score, 6)
    return entry
