"""From a detector's output to the file that a benchmark takes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from gwd_ssc.data.classes import classes_in
from gwd_ssc.data.detections import Detections, validate
from gwd_ssc.io.files import atomic_write
from gwd_ssc.scoring.protocols import protocol_named


def as_submitted(protocol: str, detections: Mapping[str, Detections]) -> dict[str, Detections]:
    """Exactly what the benchmark's submission holds of `detections`, by falling score.

    Scoring this gives the same result as scoring the file that `write_submission` writes.
    """
    validate(detections)
    submission = protocol_named(protocol).submission
    return {image_id: submission.reduce(found.ranked()) for image_id, found in detections.items()}


def write_submission(
    protocol: str,
    detections: Mapping[str, Detections],
    out_dir: str | os.PathLike[str],
    classes: Sequence[str] | None = None,
) -> Path:
    """Write the file to upload into `out_dir`, and return its path.

    Task 1 zips get one file for each of `classes`, by default those that were detected.
    """
    submission = protocol_named(protocol).submission
    reduced = as_submitted(protocol, detections)
    if classes is None:
        classes = classes_in(label for found in reduced.values() for label in found.labels)
    path = Path(out_dir) / submission.file_name
    with atomic_write(path) as temporary:
        submission.write(reduced, classes, temporary)
    return path
