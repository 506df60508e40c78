"""Which images a command was given, and what each one's results are called."""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

from gwd_ssc.errors import UserError
from gwd_ssc.io.files import walk
from gwd_ssc.io.images import IMAGE_SUFFIXES


def find_images(inputs: Sequence[Path], out: Path) -> list[Path]:
    """Each file once. Folders are searched at any depth, but for an `out` within them."""
    found: dict[Path, Path] = {}
    out = out.resolve()
    for given in inputs:
        images = walk(given, IMAGE_SUFFIXES) if given.is_dir() else [given]
        if given.resolve() in out.parents:
            images = [image for image in images if out not in image.resolve().parents]
        if not images:
            raise UserError(f"{given}: holds no images")
        for image in images:
            found.setdefault(image.absolute(), image)
    return list(found.values())


def result_names(images: Sequence[Path]) -> list[str]:
    """The stem or, where several share one, the path from the folder that they have in common.

    No two differ only in letter case, which some file systems do not tell apart.
    """
    alike = defaultdict(list)
    for image in images:
        alike[image.stem.casefold()].append(image.parent.resolve())
    common = {stem: os.path.commonpath(found) for stem, found in alike.items() if len(found) > 1}
    names, taken = [], set()
    for image in images:
        name = image.stem
        if folder := common.get(name.casefold()):
            name = str(image.parent.resolve().relative_to(folder) / image.name)
        candidates = chain([name], (f"{name}-{number}" for number in count(2)))
        names.append(next(one for one in candidates if one.casefold() not in taken))
        taken.add(names[-1].casefold())
    return names
