"""What the reader of every label format provides."""

from abc import ABC, abstractmethod
from pathlib import Path

from gwd_ssc.data.finding import USUAL_SPLITS, WHOLE, MissingSplitError
from gwd_ssc.data.records import Record, Split
from gwd_ssc.errors import Faults


class Reader(ABC):
    """A label format. `path` is a dataset's root, or a file with one of `file_suffixes`.

    Attributes:
        layout: Tells the user which files and folders the root should hold.
        file_suffixes: Of a file that can stand for the whole dataset, such as an export.
        numbered: Whether labels are positions in the list of classes, where `load` gives no list.
    """

    layout: str
    file_suffixes: tuple[str, ...] = ()
    numbered = False

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Whether `path` holds labels of this format, judged by names and a look at a few files."""

    @abstractmethod
    def locate(self, path: Path, split: str) -> object:
        """Where a split's files are, without reading them. Raises `MissingSplitError`."""

    @abstractmethod
    def load(self, path: Path, split: str, faults: Faults) -> Split:
        """Read a split with its images. Raises `MissingSplitError`."""

    def class_names(self, path: Path, split: str, loaded: list[Record]) -> list[str]:
        """The class of each object in `split` and the others, for when `load` gives no classes.

        `loaded` are the records of `split`, which need not be read again.
        """
        return []

    def splits(self, path: Path) -> list[str]:
        """The splits that are there. 'trainval' is one only where its parts are not."""
        found = [split for split in USUAL_SPLITS if self.has_split(path, split)]
        if "train" in found or "val" in found:
            return [split for split in found if split != "trainval"]
        if not found and self.has_split(path, WHOLE):
            return [WHOLE]
        return found

    def has_split(self, path: Path, split: str) -> bool:
        try:
            self.locate(path, split)
        except MissingSplitError:
            return False
        return True
