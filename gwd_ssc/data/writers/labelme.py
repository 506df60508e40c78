"""LabelMe: a JSON file of `shapes` beside each image."""

import json
from pathlib import PurePosixPath
from typing import Any

from gwd_ssc.data.writers.writer import PLACES, LabelledImage, Shape, Writer


class LabelMe(Writer):
    image_folder = "."
    label_file = "{}.json"

    def label_text(self, image: LabelledImage) -> str:
        width, height = image.size
        content: dict[str, Any] = {
            "version": "5.5.0",
            "flags": {},
            "shapes": [_entry(shape) for shape in image.shapes],
            "imagePath": PurePosixPath(image.name).name,
            "imageData": None,
            "imageHeight": height,
            "imageWidth": width,
        }
        return json.dumps(content) + "\n"


WRITER = LabelMe


def _entry(shape: Shape) -> dict[str, Any]:
    return {
        "label": shape.label,
        "points": shape.points.round(PLACES).tolist(),
        "group_id": None,
        "description": "" if shape.score is None else f"model-labelled, score {shape.score:.2f}",
        "shape_type": "polygon",
        "flags": {"difficult": True} if shape.ignore else {},
    }
