"""ArT's submission: `{"res_N": [{"points": [[x, y], ...], "confidence": c}, ...]}`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data import fields
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import TEXT
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.io.files import read_only_file
from gwd_ssc.scoring.submissions.base import Submission, text_detections, unknown_image
from gwd_ssc.scoring.submissions.outlines import Outline


class ArT(Submission):
    file_name = "submission.json"

    def reduce(self, ranked: Detections) -> Detections:
        polygons = Outline().fit(ranked.polygons)
        return Detections(polygons, ranked.scores_or_ones(), [TEXT] * len(ranked))

    def write(self, reduced: Mapping[str, Detections], classes: Sequence[str], path: Path) -> None:
        content = {
            _name(image_id): [
                {"points": polygon.astype(int).tolist(), "confidence": score}
                for polygon, score in zip(found.polygons, found.scores_or_ones(), strict=True)
            ]
            for image_id, found in reduced.items()
        }
        path.write_text(json.dumps(content), encoding="utf-8")

    def read(
        self, path: Path, image_ids: Sequence[str], classes: Sequence[str], faults: Faults
    ) -> dict[str, Detections]:
        file = read_only_file(path, ".json")
        content = file.json()
        if not isinstance(content, dict):
            raise UserError(f"{file.path}: expected an object with a list for each image")
        known = {_name(image_id).casefold(): image_id for image_id in image_ids}
        detections = {}
        for name in content:
            with faults.at(file.path):
                if name.casefold() not in known:
                    raise unknown_image(name)
                items = fields.member(content, name, list)
                parsed = fields.parse_list(file.path, name, items, _parse, faults)
                detections[known[name.casefold()]] = text_detections(file.path, parsed, faults)
        return detections


def _name(image_id: str) -> str:
    """`res_N` for ArT's `gt_N`, and `res_<id>` for any other."""
    prefix, _, number = image_id.partition("_")
    return f"res_{number if prefix.lower() == 'gt' and number.isdigit() else image_id}"


def _parse(item: Any) -> tuple[np.ndarray, float | None]:
    polygon = Outline().parse(fields.member(item, "points", list))
    return polygon, fields.number(item["confidence"]) if "confidence" in item else None
