"""COCO-Text's submission: `[{"image_id": n, "bbox": [x, y, width, height], "score": s}, ...]`."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import fields
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import TEXT
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.geometry.polygons import bounds
from gwd_ssc.io.files import read_only_file
from gwd_ssc.scoring.submissions.base import Submission, text_detections, unknown_image


class COCOText(Submission):
    file_name = "submission.json"

    def reduce(self, ranked: Detections) -> Detections:
        corners = np.reshape([fields.sized_box(box) for box in _boxes(ranked)], (-1, 4, 2))
        return Detections(corners, ranked.scores_or_ones(), [TEXT] * len(ranked))

    def write(self, reduced: Mapping[str, Detections], classes: Sequence[str], path: Path) -> None:
        content = [
            {"image_id": _json_id(image_id), "bbox": box, "score": score}
            for image_id, found in reduced.items()
            for box, score in zip(_boxes(found), found.scores_or_ones(), strict=True)
        ]
        path.write_text(json.dumps(content), encoding="utf-8")

    def read(
        self, path: Path, image_ids: Sequence[str], classes: Sequence[str], faults: Faults
    ) -> dict[str, Detections]:
        file = read_only_file(path, ".json")
        content = file.json()
        if not isinstance(content, list):
            raise UserError(f"{file.path}: expected a list of detections")
        known = set(image_ids)

        def parse(item: Any) -> tuple[str, np.ndarray, float | None]:
            image_id = str(fields.member(item, "image_id", object))
            if image_id not in known:
                raise unknown_image(image_id)
            corners = np.reshape(fields.sized_box(fields.member(item, "bbox", list)), (4, 2))
            return image_id, corners, fields.number(item["score"]) if "score" in item else None

        found = defaultdict(list)
        parsed = fields.parse_list(file.path, "detections", content, parse, faults)
        for place, (image_id, corners, score) in parsed:
            found[image_id].append((place, (corners, score)))
        return {key: text_detections(file.path, items, faults) for key, items in found.items()}


def _boxes(found: Detections) -> list[list[float]]:
    """Left, top, width and height, in hundredths of a pixel."""
    corners = bounds(found.polygons).round(2)
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(2).tolist()


def _json_id(image_id: str) -> int | str:
    return int(image_id) if image_id.isdecimal() and str(int(image_id)) == image_id else image_id
