"""Finding the image that a label file names, by a path that was written on another machine."""

import re
from functools import cached_property
from pathlib import Path, PurePath

from gwd_ssc.data import finding, pairing
from gwd_ssc.io.files import suffix_of, walk
from gwd_ssc.io.images import IMAGE_SUFFIXES

_IMAGE_FOLDERS = ("{}", "images/{}", "{}/images", "{}2017", "images/{}2017", "images", ".")
_LABEL_FOLDERS = ("annotations", "labels")
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}(-|__)")  # Label Studio adds it to an uploaded file.


def home_of(labels: Path) -> Path:
    """The folder of a label file, or the one above a folder such as `annotations/`."""
    folder = labels.parent
    if folder.absolute().name.lower() not in _LABEL_FOLDERS:
        return folder
    return folder.parent if folder.name else folder.absolute().parent


class ImageSearch:
    """Looks in the usual folders of the split `name`, and then anywhere else under `root`."""

    def __init__(self, root: Path, labels: Path, name: str) -> None:
        self._root = root
        self._home = home_of(labels)
        self._name = name
        spellings = dict.fromkeys([name, finding.split_mentioned(name) or name])
        patterns = [found for split in spellings for found in finding.fill(_IMAGE_FOLDERS, split)]
        patterns.sort(key=lambda pattern: pattern in ("images", "."))  # Shared folders come last.
        found = (finding.find(top, pattern) for top in (self._home, root) for pattern in patterns)
        self._folders = list(dict.fromkeys(filter(None, found)))

    def find(self, written: str) -> Path:
        tails = finding.tails(written)
        for tail in tails:
            for folder in self._folders:
                if _is_file(folder / tail):
                    return folder / tail
        as_written = self._home / written.replace("\\", "/")
        if _is_file(as_written):
            return as_written
        original_names = [_UPLOAD_PREFIX.sub("", name) for name in tails[-1:]]
        for tail in tails + original_names:
            if images := self._ending_with(tail):
                if len(images) > 1:
                    raise ValueError(f"the image {written!r} could be {images[0]} or {images[1]}")
                return images[0]
        raise ValueError(f"found no image {written!r}")

    def _ending_with(self, tail: str) -> list[Path]:
        """In any letter case, and with any suffix if `tail` has none."""
        wanted = PurePath(tail.casefold()).parts
        has_suffix = suffix_of(tail) in IMAGE_SUFFIXES
        matches = []
        for image in self._pool.by_stem.get(pairing.stem_of(tail), []):
            compared = image if has_suffix else image.with_suffix("")
            if PurePath(str(compared).casefold()).parts[-len(wanted) :] == wanted:
                matches.append(image)
        for folder in self._folders:
            if nearest := [image for image in matches if image.is_relative_to(folder)]:
                return nearest
        return matches

    @cached_property
    def _pool(self) -> pairing.ImagePool:
        images = walk(self._root, IMAGE_SUFFIXES)
        if finding.split_mentioned(self._name):  # Splits may number their images alike.
            images = [i for i in images if not finding.in_another_split(i, self._root, self._name)]
        return pairing.ImagePool(images)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Such as a name that is too long.
        return False
