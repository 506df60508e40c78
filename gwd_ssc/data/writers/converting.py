"""Writing a dataset again in another label format."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gwd_ssc.data.records import Record, Split
from gwd_ssc.data.writers import writer_class
from gwd_ssc.data.writers.folder import SplitFolder, flat_stems
from gwd_ssc.data.writers.writer import Shape
from gwd_ssc.errors import UserError
from gwd_ssc.io.headers import read_header
from gwd_ssc.io.images import image_size, read_orientation, upright_to_stored
from gwd_ssc.io.journal import OutputFolder, key_of


def write_dataset(
    splits: Mapping[str, Split],
    label_format: str,
    root: Path,
    overwrite: bool = False,
    clip: bool = False,
) -> dict[str, int]:
    """Write each split in a folder of its name, or the one split '.' in `root` itself.

    Args:
        overwrite: Replace files that an earlier run wrote, if they are unchanged.
        clip: Move each corner that is outside its image to the nearest point inside.

    Returns:
        What the format could not hold, and for how many objects or images.
    """
    output = OutputFolder(root)
    writer_type = writer_class(label_format)
    writer = writer_type(
        [*dict.fromkeys(name for split in splits.values() for name in split.classes)]
    )
    folder_names = ["."] if list(splits) == ["."] else flat_stems(splits)
    plans = []
    targets = [root / writer_type.root_file] if writer_type.root_file else []
    for name, split in zip(folder_names, splits.values(), strict=True):
        folder = SplitFolder(output, root / name, writer_type)
        stems = flat_stems(record.id for record in split.records)
        slots = list(map(folder.plan, map(_image_of, split.records), stems))
        plans.append((folder, split, slots))
        targets += [path for slot in slots for path in slot.files]
        targets += [folder.split_file] if folder.split_file else []
    images = [_image_of(record) for split in splits.values() for record in split.records]
    earlier = output.survey(targets, images)
    if earlier and not overwrite:
        first = next(iter(earlier))
        raise UserError(f"{first} is from an earlier run: choose another --out, or add --overwrite")
    job = key_of("convert", writer.classes)
    if writer_type.root_file and earlier.get(root / writer_type.root_file, job) != job:
        output.refuse_leftovers(root / writer_type.root_file, targets)

    for folder, split, slots in plans:
        for record, slot in zip(split.records, slots, strict=True):
            size = image_size(_image_of(record), exif=True)
            folder.write_image(slot, job)
            # An empty file would say that the image holds nothing, rather than that nobody looked.
            if split.labelled or slot.label_file is None:
                folder.write_labels(writer, slot, size, _shapes(record, size, clip), job)
        folder.finish(writer, job)
    if writer_type.root_file:
        output.write(root / writer_type.root_file, writer.root_text(folder_names).encode(), job)
    return writer.notes


def _image_of(record: Record) -> Path:
    if record.image is None:
        raise UserError(f"{record.id}: has no image")
    return record.image


def _shapes(record: Record, size: tuple[int, int], clip: bool) -> list[Shape]:
    """In the upright image of `size`, which is what labelling tools show."""
    polygons = record.polygons
    header = read_header(_image_of(record))
    if not record.exif and header.driver != "GTiff":  # A TIFF is always read upright.
        to_stored = upright_to_stored(read_orientation(header), size)
        polygons = [(polygon - to_stored[:, 2]) @ to_stored[:, :2] for polygon in polygons]
    if clip:
        polygons = [np.clip(polygon, 0, size) for polygon in polygons]
    return list(map(Shape, polygons, record.labels, record.ignore.tolist()))
