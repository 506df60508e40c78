"""What the formats with a label file for each image share: their folders, and the pairing."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

from gwd_ssc.data import finding, pairing, sniffing
from gwd_ssc.data.classes import labels_of
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Record, Split
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File, read_file, walk
from gwd_ssc.io.images import IMAGE_SUFFIXES

_LISTINGS = ("ImageSets/Main/{}.txt", "ImageSets/{}.txt")
_SNIFFED_DEPTH = 4


class Place(NamedTuple):
    """A split is everything under `folders`, or what `listing` names of it."""

    folders: list[Path]
    listing: Path | None = None


class PerImageReader(Reader):
    """Labels and images lie anywhere under `<split>/` or `*/<split>/`, or ImageSets/ lists them.

    Attributes:
        suffixes: Of the label files.
        classes: The format's own, if its labels do not name them.
        background: Whether an image with no label file is empty, rather than a fault.
        exif: Whether labels refer to the picture after its EXIF rotation, unless they say.
    """

    suffixes: tuple[str, ...]
    classes: tuple[str, ...] = ()
    background = False
    exif = True

    @abstractmethod
    def is_own(self, path: Path) -> bool:
        """Whether a file with one of `suffixes` looks like a label file of this format."""

    @abstractmethod
    def parse(self, file: File, faults: Faults) -> tuple[Record, Any]:
        """The objects of one file, and whatever else `find_image` and `fit` need of it."""

    def find_image(self, labels: Path, content: Any) -> Path | None:
        """The image of a label file, where none has its name."""
        return None

    def fit(self, record: Record, image: Path, content: Any) -> None:
        """Finish a record with what only its image can tell."""

    def label_files(self, folder: Path) -> list[Path]:
        return walk(folder, self.suffixes)

    def image_files(self, folder: Path) -> list[Path]:
        return walk(folder, IMAGE_SUFFIXES)

    def recognises(self, path: Path) -> bool:
        return any(map(self.is_own, sniffing.sample_files(path, self.suffixes, _SNIFFED_DEPTH)))

    def locate(self, path: Path, split: str) -> Place:
        names = finding.fill(["{}"], split)
        for parents in [path], finding.subfolders(path):
            found = filter(None, (finding.find(parent, *names) for parent in parents))
            folders = [f for f in found if finding.holds(f, self.suffixes + IMAGE_SUFFIXES)]
            if folders:
                return Place(folders)
        listing = finding.find(path, *finding.fill(_LISTINGS, split))
        if listing is None or not sniffing.head(listing).strip():
            raise finding.MissingSplitError(f"{path}: found no labels or images of {split!r}")
        return Place([path], listing)

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        folders, listing = self.locate(path, split)
        label_files = [file for folder in folders for file in self.label_files(folder)]
        images = [file for folder in folders for file in self.image_files(folder)]
        pool = pairing.ImagePool(images or self._shared_images(path, split))
        if listing:
            listed = pairing.listed(pool.by_stem, listing, faults)
            label_files = [file for file in label_files if pairing.stem_of(file.stem) in listed]
            images = [image for namesakes in listed.values() for image in namesakes]

        records = []
        unreadable = {pairing.stem_of(file.stem) for file in label_files}
        for file in label_files:
            with faults.at(file):
                records.append(self._read(file, pool, faults))
                unreadable.discard(pairing.stem_of(file.stem))
        labelled_images = {record.image for record in records}
        for image in images:
            if image not in labelled_images and image.stem.casefold() not in unreadable:
                records.append(Record(image.stem, image, exif=self.exif))
                if label_files and not self.background:
                    faults.append(pairing.no_labels(image))
        records = sorted(pairing.name_after_images(records, faults), key=lambda record: record.id)
        return Split(records, self.classes, bool(label_files))

    def class_names(self, path: Path, split: str, loaded: list[Record]) -> list[str]:
        records = list(loaded)
        done = {record.source for record in loaded}
        ignored = Faults()  # Each is reported when its own split is read.
        for file in self.label_files(path):
            if str(file) not in done:
                with ignored.at(file):
                    record, _ = self.parse(read_file(file), ignored)
                    records.append(record)
        return labels_of(records)

    def _shared_images(self, root: Path, split: str) -> list[Path]:
        """Where only the labels are in folders by split."""
        images = self.image_files(root)
        return [image for image in images if not finding.in_another_split(image, root, split)]

    def _read(self, file: Path, pool: pairing.ImagePool, faults: Faults) -> Record:
        record, content = self.parse(read_file(file), faults)
        record.image = pool.image_of(file) or self.find_image(file, content)
        if record.image is None:
            raise ValueError(pairing.no_image(file.stem))
        record.exif = self.exif
        self.fit(record, record.image, content)
        return record
