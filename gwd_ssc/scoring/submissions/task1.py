"""DOTA's Task 1: `Task1_<class>.txt`, with lines of `image score x1 y1 ... x4 y4`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from gwd_ssc.data import fields
from gwd_ssc.data.classes import class_indices, unknown_class
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.finding import strip_prefix
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.geometry.polygons import quadrilaterals
from gwd_ssc.io.files import File, read_files
from gwd_ssc.scoring.submissions.base import Submission, submitted_files, unknown_image, write_zip

_LINE = "%s %r" + " %.2f" * 8 + "\n"
# Users' names are percent-encoded where they would otherwise end a field or leave the folder.
_UNSAFE_IN_FIELD = re.compile(r"[%,;\s]")
_UNSAFE_IN_FILE_NAME = re.compile(r'[%/\\:*?"<>|\x00-\x1f]')


class Task1(Submission):
    file_name = "Task1.zip"

    def reduce(self, ranked: Detections) -> Detections:
        quads = quadrilaterals(ranked.polygons).round(2)
        return replace(ranked, polygons=quads, scores=ranked.scores_or_ones())

    def write(self, reduced: Mapping[str, Detections], classes: Sequence[str], path: Path) -> None:
        indices = class_indices(classes)
        lines: list[list[str]] = [[] for _ in classes]
        for image_id, found in reduced.items():
            name = _escape(image_id, _UNSAFE_IN_FIELD)
            rows = np.column_stack([found.scores_or_ones(), np.reshape(found.polygons, (-1, 8))])
            for label, row in zip(found.labels, rows.tolist(), strict=True):
                if label.casefold() not in indices:
                    raise UserError(f"{image_id}: {unknown_class(label, classes)}")
                lines[indices[label.casefold()]].append(_LINE % (name, *row))
        names = (f"Task1_{_escape(name, _UNSAFE_IN_FILE_NAME)}.txt" for name in classes)
        write_zip(path, zip(names, map("".join, lines), strict=True))

    def read(
        self, path: Path, image_ids: Sequence[str], classes: Sequence[str], faults: Faults
    ) -> dict[str, Detections]:
        class_spelt = _classes_by_spelling(classes)
        known = _images_by_spelling(image_ids)

        def parse(line: str) -> tuple[str, list[float]]:
            name, *values = fields.split(line)
            if len(values) != 9:
                count = len(values) + 1
                raise ValueError(f"expected an image, a score and 8 coordinates: {count} fields")
            if name.casefold() not in known:
                raise unknown_image(name)
            return known[name.casefold()], fields.numbers(values)

        rows: dict[str, list[float]] = defaultdict(list)
        labels = defaultdict(list)
        for file in submitted_files(path, ".txt", faults):
            name = _class_of(file)
            if label := class_spelt.get(name.casefold()):
                for _, (image_id, row) in fields.parse_lines(file, parse, faults):
                    rows[image_id] += row
                    labels[image_id].append(label)
            elif file.data.strip():
                faults.append(f"{file.path}: {unknown_class(name, classes)}")
        tables = {image_id: np.array(row).reshape(-1, 9) for image_id, row in rows.items()}
        return {
            image_id: Detections(table[:, 1:].reshape(-1, 4, 2), table[:, 0], labels[image_id])
            for image_id, table in tables.items()
        }


def submitted_classes(path: Path, classes: Sequence[str]) -> list[str]:
    """Those of `classes` for which a submission has a file."""
    class_spelt = _classes_by_spelling(classes)
    files = read_files(path, (".txt",))
    submitted = {class_spelt.get(_class_of(file).casefold()) for file in files}
    return [name for name in classes if name in submitted]


def _classes_by_spelling(classes: Sequence[str]) -> dict[str, str]:
    """Ultralytics writes a hyphen for a space."""
    exact = {key: classes[index] for key, index in class_indices(classes).items()}
    hyphenated = {key.replace(" ", "-"): name for key, name in exact.items()}
    return hyphenated | exact


def _images_by_spelling(image_ids: Sequence[str]) -> dict[str, str]:
    """Ultralytics takes a name of digits for a number, and so drops its leading zeros."""
    as_numbers = {name.lstrip("0") or "0": name for name in image_ids if name.isdigit()}
    escaped = {_escape(name, _UNSAFE_IN_FIELD).casefold(): name for name in image_ids}
    exact = {name.casefold(): name for name in image_ids}
    return as_numbers | exact | escaped


def _class_of(file: File) -> str:
    return unquote(strip_prefix(file.stem, "task1_"))


def _escape(name: str, unsafe: re.Pattern[str]) -> str:
    return unsafe.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name)
