"""YOLO-OBB: `class x1 y1 ... x4 y4`, with a class number and fractions of the image's sides."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gwd_ssc.data import fields, finding, pairing, sniffing
from gwd_ssc.data.reader import Reader
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.data.tile_names import parse_tile_name
from gwd_ssc.data.yolo_config import YAML_SUFFIXES, Config, find_config, is_config, resolve
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.io.files import read_file, walk
from gwd_ssc.io.images import IMAGE_SUFFIXES, image_size

_NAMES_FILE = "classes.txt"
_FRACTIONS = (-1, 2)  # Corners may leave the image, but not by far.


class YOLOOBB(Reader):
    """A split is one or more sources, each a folder of images or a text file that lists some."""

    layout = (
        "a data.yaml that names each split's images, or images/<split>/ and labels/<split>/, "
        "or <split>/images/ and <split>/labels/"
    )
    file_suffixes = YAML_SUFFIXES
    numbered = True

    def recognises(self, path: Path) -> bool:
        if path.is_file():
            return is_config(path)
        tops = [path, *finding.subfolders(path)]
        label_folders = list(filter(None, (finding.find(top, "labels") for top in tops)))
        samples = _sample_labels(label_folders)
        if any(_starts_with(is_own_line, file) for file in samples):
            return True
        if not _names_its_classes(path):
            return False
        if samples:
            return any(_starts_with(has_own_shape, file) for file in samples)
        # The labels are beside the images, or wherever the YAML file says, or all empty.
        sources = [source for split in self.splits(path) for source in self.locate(path, split)]
        label_folders += filter(None, map(_label_folder, sources))
        samples = _sample_labels([path, *label_folders])
        if any(_starts_with(is_own_line, file) for file in samples):
            return True
        return any(not finding.holds(folder, (".json", ".xml")) for folder in label_folders)

    def splits(self, path: Path) -> list[str]:
        found = super().splits(path)
        config = find_config(path)
        if found == ["train"] and config and _validates_on_training_images(config):
            return [finding.WHOLE]  # Ultralytics needs both keys, even where there are no splits.
        return found

    def locate(self, path: Path, split: str) -> list[Path]:
        root = path if path.is_dir() else path.parent
        config = find_config(path)
        written = _entries(config, split) if config else []
        sources = [resolve(entry, config.bases) for entry in written] if config else []
        found = list(filter(None, sources))
        if config and found and None in sources:
            raise UserError(f"{config.file}: found no {written[sources.index(None)]!r}")
        if any(map(_has_images, found)):
            return found
        usual = finding.fill(["images/{}", "{}/images", "{}"], split)
        if config and written and not finding.find(root, *usual):
            raise finding.MissingSplitError(f"{config.file}: found no images in {written[0]!r}")
        return [finding.require_images(root, *usual)]

    def load(self, path: Path, split: str, faults: Faults) -> Split:
        """Where the dataset does not name its classes, the labels are their numbers."""
        sources = self.locate(path, split)
        names = _names(path, sources)
        records = []
        for image, labels in _label_files(path, sources, faults).items():
            # By YOLO's convention, an image with no label file holds no objects.
            record = _read(labels, names, faults) if labels else Record(image.stem)
            record.image = image
            record.exif = True
            if record.polygons:
                with faults.at(image):
                    size = image_size(image, exif=True)
                    record.polygons = [polygon * size for polygon in record.polygons]
            records.append(record)
        records = pairing.name_after_images(records, faults)
        for record in records:
            record.tile, _ = parse_tile_name(record.id)
        return Split(records, names, labelled=any(record.source for record in records))

    def class_names(self, path: Path, split: str, loaded: list[Record]) -> list[str]:
        """The class numbers up to the highest in any split."""
        splits = [name for name in {split, *self.splits(path)} if self.has_split(path, name)]
        sources = [source for name in splits for source in self.locate(path, name)]
        files = filter(None, _label_files(path, sources, Faults()).values())
        used = {int(number) for file in files for number in _read(file, (), Faults()).labels}
        return [str(number) for number in range(max(used, default=-1) + 1)]


READER = YOLOOBB()


def is_own_line(line: str) -> bool:
    """Whether it is a class number and then fractions, as in any of YOLO's kinds of label."""
    try:
        number, *fractions = fields.numbers(fields.split(line))
    except ValueError:
        return False
    return number.is_integer() and len(fractions) >= 4 and _are_fractions(fractions)


def _are_fractions(values: list[float]) -> bool:
    return _FRACTIONS[0] <= min(values) and max(values) <= _FRACTIONS[1]


def has_own_shape(line: str) -> bool:
    """Whether it is nine numbers, be they fractions or not."""
    try:
        return len(fields.numbers(fields.split(line))) == 9
    except ValueError:
        return False


def _names_its_classes(root: Path) -> bool:
    configs = sniffing.sample_files(root, YAML_SUFFIXES, depth=0)
    return any(map(is_config, configs)) or finding.find(root, _NAMES_FILE) is not None


def _sample_labels(folders: list[Path]) -> list[Path]:
    files = (file for top in folders for file in sniffing.sample_files(top, (".txt",), depth=2))
    return [file for file in files if file.name.lower() != _NAMES_FILE]


def _starts_with(fits: Callable[[str], bool], path: Path) -> bool:
    """Whether the first line fits, or the second, which may follow the names of the columns."""
    return any(map(fits, sniffing.head(path).strip().splitlines()[:2]))


def _validates_on_training_images(config: Config) -> bool:
    train, val = ([Path(e) for e in config.entries_of(split)] for split in ("train", "val"))
    return bool(train) and train == val


def _entries(config: Config, split: str) -> list[str]:
    if _validates_on_training_images(config):
        if split == finding.WHOLE:
            return config.entries_of("train")
        if split.lower() == "val":  # A score on these would mean nothing.
            return []
    return config.entries_of(split)


def _has_images(source: Path) -> bool:
    if source.is_file():
        return bool(sniffing.head(source).strip())
    return finding.holds(source, IMAGE_SUFFIXES)


def _label_folder(images: Path) -> Path | None:
    """The folder with `labels` in place of the last `images` in this one's path."""
    for folder in images, *images.parents:
        if folder.name.lower() == "images":
            below = images.relative_to(folder)
            # The second is for `<split>/images` beside `labels/<split>`, and the third the reverse.
            mixed = [f"../labels/{folder.parent.name}", f"{below}/labels"]
            return finding.find(folder.parent, f"labels/{below}", *mixed)
    return None


def _label_files(path: Path, sources: list[Path], faults: Faults) -> dict[Path, Path | None]:
    """Each image of `sources`, with its label file if it has one."""
    pairs: dict[Path, Path | None] = {}
    for source in sources:
        if source.is_file():
            pairs |= _pair_each(_listed_images(path, source, faults))
        elif labels := _label_folder(source):
            pairs |= _pair_folders(source, labels, faults)
        else:
            pairs |= _pair_each(walk(source, IMAGE_SUFFIXES))
    return pairs


def _listed_images(path: Path, listing: Path, faults: Faults) -> list[Path]:
    bases = [listing.parent, path if path.is_dir() else path.parent]

    def parse(line: str) -> Path:
        image = resolve(line, bases)
        if image is None:
            raise ValueError(f"found no image {line!r}")
        return image

    return [image for _, image in fields.parse_lines(read_file(listing), parse, faults)]


def _pair_each(images: list[Path]) -> dict[Path, Path | None]:
    """Where the label folders hold other splits too, or are the images' own."""
    parents = {image.parent for image in images}
    folders = {parent: _label_folder(parent) or parent for parent in parents}
    files = {image: folders[image.parent] / f"{image.stem}.txt" for image in images}
    return {image: file if file.is_file() else None for image, file in files.items()}


def _pair_folders(images: Path, labels: Path, faults: Faults) -> dict[Path, Path | None]:
    pairs: dict[Path, Path | None] = dict.fromkeys(walk(images, IMAGE_SUFFIXES))
    pool = pairing.ImagePool(pairs)
    for file in walk(labels, (".txt",)):
        if file.name.lower() == _NAMES_FILE:
            continue
        with faults.at(file):
            image = pool.image_of(file)
            if image is None:
                raise ValueError(pairing.no_image(file.stem))
            if pairs[image]:
                raise ValueError(f"labels the same image as {pairs[image]}")
            pairs[image] = file
    return pairs


def _names(path: Path, sources: list[Path]) -> tuple[str, ...]:
    config = find_config(path)
    if config and config.names:
        return config.names
    root = path if path.is_dir() else path.parent
    folders = [root, finding.find(root, "labels"), _label_folder(sources[0]) or sources[0]]
    found = (finding.find(folder, _NAMES_FILE) for folder in filter(None, folders))
    listing = next(filter(None, found), None)
    return tuple(line for _, line in fields.lines(read_file(listing))) if listing else ()


def _read(path: Path, names: tuple[str, ...], faults: Faults) -> Record:
    found = fields.parse_lines(read_file(path), partial(_parse, names=names), faults)
    return Record.of(path.stem, str(path), found)


def _parse(line: str, names: tuple[str, ...]) -> Instance:
    values = fields.numbers(fields.split(line))
    if len(values) != 9:
        raise ValueError(f"expected a class and 8 coordinates, found {len(values)} numbers")
    number, *corners = values
    limit = len(names) or fields.MAX_CLASSES
    if not (number.is_integer() and 0 <= number < limit):
        raise ValueError(f"unknown class {number:g}; classes run from 0 to {limit - 1}")
    if names and not names[int(number)].strip():
        raise ValueError(f"class {number:g} has an empty name")
    if not _are_fractions(corners):
        raise ValueError("coordinates should be fractions of the image's sides, not pixels")
    return Instance(corners, names[int(number)] if names else str(int(number)))
