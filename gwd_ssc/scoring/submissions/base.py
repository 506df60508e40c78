"""What every submission format provides."""

import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gwd_ssc.data.detections import Detections
from gwd_ssc.data.records import TEXT, locate
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.io.files import File, read_files


class Submission(ABC):
    """A submission format. Reading what it wrote gives back exactly what `reduce` gave it."""

    file_name = "submission.zip"

    @abstractmethod
    def reduce(self, ranked: Detections) -> Detections:
        """Only what the format holds of one image's detections."""

    @abstractmethod
    def write(self, reduced: Mapping[str, Detections], classes: Sequence[str], path: Path) -> None:
        """Write the file to upload."""

    @abstractmethod
    def read(
        self, path: Path, image_ids: Sequence[str], classes: Sequence[str], faults: Faults
    ) -> dict[str, Detections]:
        """Read a folder, zip or file. An image or class outside those given is a fault."""


def write_zip(path: Path, texts: Iterable[tuple[str, str]]) -> None:
    """A flat zip of (name, text) members."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in texts:
            archive.writestr(name, text)


def submitted_files(path: Path, suffix: str, faults: Faults) -> list[File]:
    """The files of a submission, of which there must be some, and no two of one name."""
    files: dict[str, File] = {}
    for file in read_files(path, (suffix,)):
        first = files.setdefault(file.stem.casefold(), file)
        if first is not file:
            faults.append(f"{file.path}: has the same name as {first.path}")
    if not files:
        raise UserError(f"{path}: holds no {suffix} files")
    return list(files.values())


def text_detections(
    source: str, parsed: Sequence[tuple[int | str, tuple[np.ndarray, float | None]]], faults: Faults
) -> Detections:
    """One image's (place, (polygon, confidence)) items, of which all or none have a confidence."""
    scores = [score for _, (_, score) in parsed if score is not None]
    if 0 < len(scores) < len(parsed):
        place = next(place for place, (_, score) in parsed if score is None)
        faults.append(f"{locate(source, place)}: has no confidence, though others have one")
    polygons = [polygon for _, (polygon, _) in parsed]
    return Detections(polygons, np.array(scores) if scores else None, [TEXT] * len(parsed))


def unknown_image(name: str) -> ValueError:
    return ValueError(f"detections for {name!r}, which is not an image of the ground truth")
