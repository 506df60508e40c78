"""One split of a dataset on its way to disk: where each image and its labels go."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data.writers.writer import LabelledImage, Shape, Writer
from gwd_ssc.errors import UserError
from gwd_ssc.io.files import suffix_of
from gwd_ssc.io.headers import read_header
from gwd_ssc.io.images import IMAGE_SUFFIXES, decode
from gwd_ssc.io.journal import OutputFolder
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule
from gwd_ssc.io.pages import Page
from gwd_ssc.io.sidecars import beside_sidecars, list_sidecars

_TOOLS_OPEN = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_RESERVED_STEMS = ("classes",)  # YOLO's list of names.


def unique_names(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """With a number after any that an earlier one has in any letter case."""
    unique, taken = [], set(reserved)
    for name in names:
        candidates = chain([name], (f"{name}-{number}" for number in count(2)))
        unique.append(next(one for one in candidates if one.casefold() not in taken))
        taken.add(unique[-1].casefold())
    return unique


def flat_stems(names: Iterable[str]) -> list[str]:
    """Names for files in one folder, such as `left_a_jpg` for `left/a.jpg`."""

    def flatten(name: str) -> str:
        name = "".join(character if character.isprintable() else "_" for character in name)
        if suffix_of(name) in IMAGE_SUFFIXES:
            name = "_".join(name.rsplit(".", 1))
        return re.sub(r"[/\\]|^\.", "_", name)

    return unique_names(map(flatten, names), _RESERVED_STEMS)


class Slot(NamedTuple):
    """The files of one image in a dataset.

    Attributes:
        copies: The source of each file that is copied: the image and its sidecars.
        rendered: The 8-bit PNG that stands in for an image, if one does.
    """

    name: str
    source: Path | Page
    label_file: Path | None
    copies: dict[Path, Path]
    rendered: Path | None

    @property
    def files(self) -> list[Path]:
        return [*self.copies, *filter(None, [self.rendered, self.label_file])]


class SplitFolder:
    """A split in `folder`, within `output`. Plan every image, write each, then `finish`."""

    def __init__(self, output: OutputFolder, folder: Path, writer_type: type[Writer]) -> None:
        self.folder = folder
        self.split_file = folder / writer_type.split_file if writer_type.split_file else None
        # Where it lies if this split is the whole dataset.
        self.root_file = folder / writer_type.root_file if writer_type.root_file else None
        self._output = output
        self._writer_type = writer_type
        self._image_folder = folder / writer_type.image_folder
        self._images: list[LabelledImage] = []

    def plan(self, source: Path | Page, stem: str, for_tools: bool = False) -> Slot:
        """An image that is already in place stays there. Any other is copied.

        With `for_tools`, one that a labelling tool would not show is written as a PNG instead.
        """
        copies: dict[Path, Path] = {}
        rendered = None
        if isinstance(source, Path) and (inside := self._name_inside(source)):
            name = inside
        elif isinstance(source, Page) or (for_tools and not _tools_can_open(source)):
            name = f"{stem}.png"
            rendered = self._image_folder / name
        else:
            name = stem + source.suffix
            image = beside_sidecars(source)
            for file in image, *list_sidecars(image):
                ending = source.suffix if file == image else file.name.removeprefix(image.stem)
                copies[self._image_folder / f"{stem}{ending}"] = file
        pattern = self._writer_type.label_file
        label_file = self.folder / pattern.format(Path(name).with_suffix("")) if pattern else None
        return Slot(name, source, label_file, copies, rendered)

    def write_image(
        self, slot: Slot, job: str, rule: PixelRule = DEFAULT_RULE, kept: Sequence[Path] = ()
    ) -> None:
        """Files in `kept` are left as they are."""
        for path, source in slot.copies.items():
            if path not in kept:
                self._output.copy(source, path, job)
        if slot.rendered and slot.rendered not in kept:
            with self._output.writing(slot.rendered, job) as temporary:
                decode(slot.source, exif=True, rule=rule).save(temporary, compress_level=1)

    def write_labels(
        self,
        writer: Writer,
        slot: Slot,
        size: tuple[int, int],
        shapes: list[Shape],
        job: str,
        kept: Sequence[Path] = (),
    ) -> None:
        image = LabelledImage(slot.name, size, shapes)
        if slot.label_file is None:
            self._images.append(image)
        elif slot.label_file not in kept:
            self._output.write(slot.label_file, writer.label_text(image).encode(), job)

    def finish(self, writer: Writer, job: str) -> None:
        if self.split_file is None:
            return
        with self._output.writing(self.split_file, job) as path, path.open("wb") as stream:
            stream.writelines(text.encode() for text in writer.split_text(self._images))

    def _name_inside(self, image: Path) -> str | None:
        folder = image.parent.resolve()
        home = self._image_folder.resolve()
        is_inside = folder.is_relative_to(home)
        return (folder.relative_to(home) / image.name).as_posix() if is_inside else None


def _tools_can_open(image: Path) -> bool:
    if suffix_of(image) not in _TOOLS_OPEN:
        return False
    try:
        header = read_header(image)
    except UserError:
        return True  # It is reported when it is read.
    return not (header.needs_gdal or header.deep)
