"""Which images a command was given, and what each one's results are called."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gwd_ssc.data.writers.folder import unique_names
from gwd_ssc.errors import UserError
from gwd_ssc.io.files import walk
from gwd_ssc.io.images import IMAGE_SUFFIXES
from gwd_ssc.io.journal import OutputFolder
from gwd_ssc.io.pages import Page


def find_images(inputs: Sequence[Path], output: OutputFolder) -> list[Path]:
    """Each file once. Folders are searched at any depth, but not for our own results in them."""
    found: dict[Path, Path] = {}
    out = output.root.resolve()
    for given in inputs:
        images = walk(given, IMAGE_SUFFIXES) if given.is_dir() else [given]
        if given.resolve() in out.parents:
            images = [image for image in images if out not in image.resolve().parents]
        elif given.resolve() == out:
            theirs = [
                i for i in images if not output.has_written(output.root / i.relative_to(given))
            ]
            images = theirs or images
        if not images:
            raise UserError(f"{given}: holds no images")
        for image in images:
            found.setdefault(image.absolute(), image)
    return list(found.values())


def result_names(sources: Sequence[Path | Page]) -> list[str]:
    """The stem or, where several share one, the path from the folder that they have in common.

    A page's number follows, as in `scan.page2`. No two names differ only in letter case, which
    some file systems do not tell apart.
    """
    images = [source.path if isinstance(source, Page) else source for source in sources]
    alike = defaultdict(list)
    for image in dict.fromkeys(images):
        alike[image.stem.casefold()].append(image.parent.resolve())
    common = {stem: os.path.commonpath(found) for stem, found in alike.items() if len(found) > 1}
    names = []
    for source, image in zip(sources, images, strict=True):
        name = image.stem
        if folder := common.get(name.casefold()):
            name = str(image.parent.resolve().relative_to(folder) / image.name)
        names.append(f"{name}.page{source.number}" if isinstance(source, Page) else name)
    return unique_names(names)
