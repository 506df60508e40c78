"""What the formats with one label file for many images share: their splits, and their images."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gwd_ssc.data import finding, pairing
from gwd_ssc.data.classes import labels_of
from gwd_ssc.data.image_search import ImageSearch, home_of
from gwd_ssc.data.orientation import labelled_upright
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, read_file

_SEARCHED_DEPTH = 2
_MOST_STRANGERS = 64  # More files than this in a folder, in another format, are one an image.


class Entry(NamedTuple):
    """One image of a label file.

    Attributes:
        record: None for an image that nobody has labelled yet.
        image: Its path, as the file spells it.
        size: The width and height that the file states.
        subset: The name of its split, in a file that holds several.
    """

    record: Record | None
    image: str
    size: tuple[object, object] = (None, None)
    subset: str = ""


class Part(NamedTuple):
    """A label file, or one `subset` of it, and the `name` that its path or subset gives it."""

    file: Path
    name: str
    subset: str | None = None

    @property
    def split(self) -> str:
        return finding.split_mentioned(self.name) or self.name


class ExportReader(Reader):
    """A file belongs to the split that its path mentions. With none, all the files are one split.

    Attributes:
        usual_files: Patterns of a split's file. One that is there is the whole of that split.
        classes: The format's own, if its labels do not name them.
    """

    usual_files: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()

    @abstractmethod
    def is_own(self, path: Path) -> bool:
        """Whether a file with one of `file_suffixes` looks like a label file of this format."""

    @abstractmethod
    def parse(self, file: File, faults: Faults) -> list[Entry]:
        """Every image of one file."""

    def subsets(self, path: Path) -> list[str]:
        """The names of the splits within one file, if the format has them."""
        return []

    def recognises(self, path: Path) -> bool:
        return any(self._own_files(path)) if path.is_dir() else self.is_own(path)

    def splits(self, path: Path) -> list[str]:
        parts = self._parts(path)
        if path.is_file() and all(part.subset is None for part in parts):
            return [finding.WHOLE]
        usual = super().splits(path)
        if usual == [finding.WHOLE]:
            return usual
        others = {part.split for part in parts} - set(finding.USUAL_SPLITS)
        return usual + sorted(others)

    def locate(self, path: Path, split: str) -> list[Part]:
        usual = path.is_dir() and finding.find(path, *finding.fill(self.usual_files, split))
        if usual:
            return [Part(usual, split)]
        parts = self._parts(path)
        has_splits = any(part.split in finding.USUAL_SPLITS for part in parts)
        if split != finding.WHOLE or (has_splits and len(parts) > 1):
            wanted = split.casefold()
            parts = [p for p in parts if wanted in (p.split.casefold(), p.name.casefold())]
        if not parts:
            raise finding.MissingSplitError(f"{path}: found no labels of the split {split!r}")
        return parts

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        records = []
        notes = []
        for part in self.locate(path, split):
            root = path if path.is_dir() else home_of(path)
            search = ImageSearch(root, part.file, part.name)
            entries = self._entries(part, faults)
            for record, name, size, _ in entries:
                if record is None:
                    continue
                with faults.at(part.file):
                    record.image = search.find(name)
                    record.exif = labelled_upright(record.image, *size)
                    records.append(record)
            if waiting := sum(entry.record is None for entry in entries):
                notes.append(f"{part.file}: left out {waiting} images that nobody has labelled")
        records = pairing.name_after_images(records, faults)
        labelled = any(record.labels for record in records)
        return Split(records, self.classes, labelled, notes=notes)

    def class_names(self, path: Path, split: str, loaded: list[Record]) -> list[str]:
        parts = [part for name in self.splits(path) for part in self.locate(path, name)]
        # A file with subsets holds more than was loaded from it.
        shared = {str(part.file) for part in parts if part.subset is not None}
        records = [record for record in loaded if record.source not in shared]
        done = {record.source for record in records}
        for file in {part.file for part in parts}:
            if str(file) not in done:
                entries = self._entries(Part(file, ""), Faults())
                records += [entry.record for entry in entries if entry.record]
        return labels_of(records)

    def _entries(self, part: Part, faults: Faults) -> list[Entry]:
        with faults.at(part.file):
            entries = self.parse(read_file(part.file), faults)
            return [entry for entry in entries if part.subset in (None, entry.subset)]
        return []

    def _parts(self, path: Path) -> list[Part]:
        parts = []
        for file in self._own_files(path) if path.is_dir() else [path]:
            name = _name_of(file, path)
            subsets = self.subsets(file)
            if any(map(finding.split_mentioned, subsets)) or len(subsets) > 1:
                parts += [Part(file, subset or name, subset) for subset in subsets]
            else:
                parts.append(Part(file, name))
        return parts

    def _own_files(self, root: Path) -> Iterator[Path]:
        for files in finding.files_by_folder(root, self.file_suffixes, _SEARCHED_DEPTH):
            if len(files) <= _MOST_STRANGERS or self.is_own(files[0]):
                yield from filter(self.is_own, files)


def _name_of(file: Path, dataset: Path) -> str:
    """The name of the split that a label file stands for: a folder's, or else its own."""
    own = finding.strip_prefix(file.stem, "instances_")
    if finding.split_mentioned(own):
        return own
    folders = file.relative_to(dataset).parent.parts
    # Only a folder's whole name counts, because 'train_station' is no split.
    for folder in folders if dataset.is_dir() else [file.absolute().parent.name]:
        if finding.split_spelt(folder):
            return folder
    return folders[0] if folders and home_of(file) != dataset else own
