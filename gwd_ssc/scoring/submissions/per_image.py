"""The text benchmarks that take one file an image, with one line of integers a detection."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwd_ssc.data import fields
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.finding import strip_prefix
from gwd_ssc.data.records import TEXT
from gwd_ssc.errors import Faults
from gwd_ssc.scoring.submissions.base import (
    Submission,
    submitted_files,
    text_detections,
    unknown_image,
    write_zip,
)
from gwd_ssc.scoring.submissions.outlines import Outline


@dataclass(frozen=True)
class PerImage(Submission):
    """A flat zip of text files.

    Attributes:
        outline: What the numbers on a line describe.
        stem: The name of an image's file, less `.txt`.
        scored: Whether a confidence ends each line written. One is read wherever it is found.
    """

    outline: Outline
    stem: Callable[[str], str]
    scored: bool = False

    def reduce(self, ranked: Detections) -> Detections:
        scores = ranked.scores_or_ones() if self.scored else None
        return Detections(self.outline.fit(ranked.polygons), scores, [TEXT] * len(ranked))

    def write(self, reduced: Mapping[str, Detections], classes: Sequence[str], path: Path) -> None:
        write_zip(path, ((f"{self.stem(i)}.txt", self._text(d)) for i, d in reduced.items()))

    def read(
        self, path: Path, image_ids: Sequence[str], classes: Sequence[str], faults: Faults
    ) -> dict[str, Detections]:
        known = {_key(self.stem(image_id)): image_id for image_id in image_ids}
        detections = {}
        for file in submitted_files(path, ".txt", faults):
            with faults.at(file.path):
                image_id = known.get(_key(file.stem))
                if image_id is None:
                    raise unknown_image(file.stem)
                if image_id in detections:
                    raise ValueError(f"a second file of detections for {image_id!r}")
                parsed = fields.parse_lines(file, self._parse, faults)
                detections[image_id] = text_detections(file.path, parsed, faults)
        return detections

    def _text(self, found: Detections) -> str:
        rows = [self.outline.flatten(polygon).astype(int).tolist() for polygon in found.polygons]
        if found.scores is not None:
            for row, score in zip(rows, found.scores, strict=True):
                row.append(np.format_float_positional(score, trim="0"))  # Servers refuse 1e-05.
        return "".join(",".join(map(str, row)) + "\n" for row in rows)

    def _parse(self, line: str) -> tuple[np.ndarray, float | None]:
        values = fields.numbers(fields.split(line))
        # An odd number out is a confidence only if it looks like one, and not a cut-off line.
        score = values.pop() if len(values) % 2 and 0 <= values[-1] <= 1 else None
        return self.outline.parse(values), score


def _key(stem: str) -> str:
    return strip_prefix(stem, "res_").casefold().lstrip("0")
