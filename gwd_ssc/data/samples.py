"""A few of a dataset's images, with their labels drawn on them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from gwd_ssc.data.records import Record
from gwd_ssc.errors import UserError
from gwd_ssc.io.drawing import colour_of, draw_polygons
from gwd_ssc.io.files import atomic_write
from gwd_ssc.io.images import decode

_SAMPLE_SIDES = (800, 2000)  # A sample is scaled until its longer side is in this range.
_IGNORED = (190, 190, 190)


def draw_samples(
    records: Sequence[Record], classes: Sequence[str], count: int, folder: Path
) -> int:
    """Save the labels drawn on `count` images, spread over those that have any. Say how many."""
    labelled = [record for record in records if record.labels]
    count = max(0, min(count, len(labelled)))
    for step in range(count):
        record = labelled[step * len(labelled) // count]
        picture = Image.fromarray(_draw_labels(record, classes))
        try:
            with atomic_write(folder / f"{Path(record.id).name}.labels.jpg") as temporary:
                picture.save(temporary, quality=92, subsampling=0)
        except OSError as error:
            raise UserError(f"{folder}: cannot write pictures there: {error.strerror}") from None
    return count


def _draw_labels(record: Record, classes: Sequence[str]) -> np.ndarray:
    """A colour for each class, with its name on one object: a name on each would hide them."""
    image = decode(str(record.image), record.exif)
    scale = np.clip(max(image.size), *_SAMPLE_SIDES) / max(image.size)
    width, height = (max(1, round(side * scale)) for side in image.size)
    picture = np.asarray(image.resize((width, height), reducing_gap=2))
    groups: dict[str | None, list[np.ndarray]] = {}
    for polygon, label, ignore in zip(record.polygons, record.labels, record.ignore, strict=True):
        groups.setdefault(None if ignore else label, []).append(polygon * scale)
    picture = draw_polygons(picture, groups.pop(None, []), _IGNORED)
    for name, polygons in groups.items():
        picture = draw_polygons(picture, polygons, colour_of(name, classes), [str(name)])
    return picture
