"""Reading a benchmark's labels and a submission from files, ready for `score`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gwd_ssc.data import Record, Split, load_split, split_names, whole_images
from gwd_ssc.data.classes import classes_in, labels_of, respell
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.finding import WHOLE
from gwd_ssc.data.label_formats import AUTO
from gwd_ssc.data.recognising import formats_that_fit, resolve_format
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.geometry.polygons import defects
from gwd_ssc.merging.duplicates import merge_tiles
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
            are_quads = polygons and all(len(polygon) == 4 for polygon in polygons)
            found = defects(np.array(polygons) if are_quads else polygons)
            for kind, indices in found.items():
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

    With `split` or `dataset`, `gt` is instead a dataset as `load_split` takes it. Its format is
    by default the protocol's own, or else the one that fits; its split, the only one that it has.
    """
    chosen = protocol_named(protocol)
    gt, det, faults = Path(gt), Path(det), Faults()
    if split is None and dataset is None:
        labels = Split(chosen.read_labels(gt, faults))
    else:
        dataset = resolve_format(dataset or _default_format(protocol.lower(), gt), gt)
        labels = load_split(dataset, gt, split or _only_split(dataset, gt), classes)
        classes = labels.classes
    faults.raise_if_any()
    if not (labels.records and labels.labelled):
        raise UserError(f"{gt}: holds no labels for {protocol}")

    if classes is None and chosen.matching is None:
        classes = _known_classes(chosen.classes, labels.records, det)
    if classes is not None:
        respell(labels.records, classes, faults)
    records = whole_images(labels)
    tiles = [record for record in labels.records if record.tile]
    image_ids = [record.id for record in records + tiles]
    detections = chosen.submission.read(det, image_ids, classes or (), faults)
    faults.raise_if_any()
    return Inputs(records, _on_whole_images(detections, tiles, det), classes or ())


def _default_format(protocol: str, root: Path) -> str:
    fitting = formats_that_fit(root.expanduser())
    return AUTO if fitting and protocol not in fitting else protocol


def _only_split(dataset: str, root: Path) -> str:
    names = split_names(dataset, root)
    if len(names) > 1:
        raise UserError(f"say which split of {root} to score: {', '.join(names)}")
    return names[0] if names else WHOLE


def _known_classes(official: Sequence[str], records: list[Record], det: Path) -> list[str]:
    """The benchmark's own, and those that both sides have.

    Otherwise a misspelt label would become a class with an AP of 0, and lower the mean.
    """
    labelled = classes_in(labels_of(records))
    submitted = submitted_classes(det, labelled)
    taken = {name.casefold() for name in official}
    return [*official, *(name for name in submitted if name.casefold() not in taken)]


def _on_whole_images(
    detections: dict[str, Detections], tiles: list[Record], det: Path
) -> dict[str, Detections]:
    """Merge detections that were submitted tile by tile."""
    on_tiles = detections.keys() & {tile.id for tile in tiles}
    if not on_tiles:
        return detections
    merged = merge_tiles(tiles, {tile_id: detections[tile_id] for tile_id in on_tiles})
    if twice := merged.keys() & detections.keys():
        raise UserError(f"{det}: has detections both for {min(twice)!r} and for its tiles")
    others = {key: found for key, found in detections.items() if key not in on_tiles}
    return others | merged
