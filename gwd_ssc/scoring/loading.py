"""Reading a benchmark's labels and a submission from files, ready for `score`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gwd_ssc.data import Record, Split, load_split, whole_images
from gwd_ssc.data.classes import classes_in, respell
from gwd_ssc.data.detections import Detections
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.geometry.polygons import defects
from gwd_ssc.scoring.protocols import protocol_named
from gwd_ssc.scoring.submissions.task1 import submitted_classes


class Inputs(NamedTuple):
    """The arguments of `score`, after the protocol."""

    records: list[Record]
    detections: dict[str, Detections]
    classes: Sequence[str]

    def degenerate(self) -> Counter[str]:
        """How many polygons are degenerate in each way, such as 'labels (zero area)'."""
        counts: Counter[str] = Counter()
        for side, images in ("labels", self.records), ("detections", self.detections.values()):
            polygons = [polygon for image in images for polygon in image.polygons]
            quads = polygons and all(len(polygon) == 4 for polygon in polygons)
            for kind, indices in defects(np.array(polygons) if quads else polygons).items():
                counts[f"{side} ({kind})"] = len(indices)
        return +counts


def read_inputs(
    protocol: str,
    gt: str | os.PathLike[str],
    det: str | os.PathLike[str],
    classes: Sequence[str] | None = None,
    split: str | None = None,
    dataset: str | None = None,
) -> Inputs:
    """Read labels and a submission, each a folder, zip or file in the benchmark's own format.

    With `split`, `gt` is instead the root of `dataset`, by default the protocol's own.
    """
    chosen = protocol_named(protocol)
    gt, det, faults = Path(gt), Path(det), Faults()
    if split is not None:
        labels = load_split(dataset or protocol, gt, split, classes)
        classes = labels.classes
    elif dataset is not None:
        raise UserError(f"say which split of {dataset} to score")
    else:
        labels = Split(chosen.read_labels(gt, faults))
    faults.raise_if_any()
    if not (labels.records and labels.labelled):
        raise UserError(f"{gt}: holds no labels for {protocol}")

    if classes is None and chosen.matching is None:
        # With no list to go by, a name is known if it is the benchmark's or both sides have it.
        # Otherwise a misspelt label would become a class with an AP of 0, and lower the mean.
        submitted = {name.casefold() for name in submitted_classes(det)}
        submitted -= {name.casefold() for name in chosen.classes}
        named = classes_in(name for record in labels.records for name in record.labels)
        classes = [*chosen.classes, *(name for name in named if name.casefold() in submitted)]
    if classes is not None:
        respell(labels.records, classes, faults)
    records = whole_images(labels)
    detections = chosen.submission.read(det, [r.id for r in records], classes or (), faults)
    faults.raise_if_any()
    return Inputs(records, detections, classes or ())
