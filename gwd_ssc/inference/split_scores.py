"""Scoring a detector on one split of a dataset, with no config and no need for PyTorch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gwd_ssc import data, scoring
from gwd_ssc.data.finding import WHOLE
from gwd_ssc.errors import UserError
from gwd_ssc.inference.description import TEXT
from gwd_ssc.inference.ensemble import Ensemble
from gwd_ssc.inference.model import Model
from gwd_ssc.io.levels import DEFAULT_RULE


def default_split(label_format: str, root: Path) -> str:
    """The test split if it has labels, or else the validation split, or else all there is."""
    names = data.split_names(label_format, root)
    for name in "test", "val", WHOLE:
        if name in names and data.load_split(label_format, root, name).labelled:
            return name
    there = ", ".join(names) or "none"
    raise UserError(f"{root} has no labelled test or val split: choose one with --split ({there})")


def protocol_for(label_format: str, task: str) -> str:
    """A benchmark's own, or else the usual one for the task."""
    return data.LABEL_FORMATS[label_format].protocol or ("art" if task == TEXT else "dota")


def detect_split(
    models: Sequence[Model], records: Sequence[data.Record], protocol: str
) -> dict[str, scoring.Detections]:
    """By whole image. AP is scored on all detections, and hmean on those that prediction keeps."""
    is_scored_by_ap = scoring.PROTOCOLS[protocol].matching is None
    # The labels say whether EXIF turns an image, so the pixels are read here and not by the models.
    plain = [m._replace(description=replace(m.description, pixels=DEFAULT_RULE)) for m in models]
    ensemble = Ensemble(plain, min_score=0 if is_scored_by_ap else None, per_class=True)

    def images() -> Iterator[np.ndarray]:
        for record in records:
            yield data.read_image(str(record.image), record.exif, models[0].description.pixels)

    found = {}
    # The bar is for a terminal: a log would keep every redraw.
    stream = ensemble.stream(images())
    results = tqdm(stream, "Testing", len(records), unit="image", delay=2, disable=None)
    for record, result in zip(records, results, strict=True):
        if isinstance(result, UserError):
            raise result
        has_boxes = models[0].description.task != TEXT
        polygons = np.reshape(result.polygons, (-1, 4, 2)) if has_boxes else result.polygons
        found[record.id] = scoring.Detections(polygons, result.scores, result.names)
    return scoring.merge_tiles(records, found)
