"""YOLO-OBB: `class x1 y1 ... x4 y4`, with a class number and fractions of the image's sides."""

from pathlib import Path

from gwd_ssc.data import fields, finding
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults, UserError
from gwd_ssc.io.files import File, read_file, suffix_of
from gwd_ssc.io.images import image_size

LAYOUT = "images/<split>/ and labels/<split>/, or <split>/images/ and <split>/labels/"

_NAMES_FILE = "classes.txt"


def load(root: Path, split: str, faults: Faults) -> Split:
    """Where the dataset does not name its classes, the labels are their numbers."""
    folder = finding.require(root, *finding.fill(["images/{}", "{}/images"], split))
    labels = finding.find(root, *finding.fill(["labels/{}", "{}/labels"], split))
    names = _names(root, labels)
    records = _read_labels(labels, names, faults) if labels else []
    # By YOLO's convention, an image with no label file holds no objects.
    result = finding.pair(finding.images_by_stem([folder], faults), records, faults, names, True)
    for record in result.records:
        record.exif = True
        if record.image and record.polygons:
            with faults.at(record.image):
                size = image_size(record.image, exif=True)
                record.polygons = [polygon * size for polygon in record.polygons]
    return result


def class_names(root: Path, split: str) -> list[str]:
    """The class numbers up to the highest in any split under `root`."""
    labels = finding.find(root, "labels")
    folders = (finding.subfolders(labels) or [labels]) if labels else []
    folders += filter(None, (finding.find(f, "labels") for f in finding.subfolders(root)))
    used = {int(n) for f in folders for r in _read_labels(f, (), Faults()) for n in r.labels}
    return list(map(str, range(max(used, default=-1) + 1)))


def _read_labels(folder: Path, names: tuple[str, ...], faults: Faults) -> list[Record]:
    def parse(line: str) -> Instance:
        values = fields.numbers(fields.split(line))
        if len(values) != 9:
            raise ValueError(f"expected a class and 8 coordinates, found {len(values)} numbers")
        number, *corners = values
        limit = len(names) or fields.MAX_CLASSES
        if not (number.is_integer() and 0 <= number < limit):
            raise ValueError(f"unknown class {number:g}; classes run from 0 to {limit - 1}")
        if min(corners) < -1 or max(corners) > 2:  # Corners may leave the image, but not by far.
            raise ValueError("coordinates should be fractions of the image's sides, not pixels")
        return Instance(corners, names[int(number)] if names else str(int(number)))

    def read(file: File, faults: Faults) -> Record | None:
        if Path(file.path).name.lower() == _NAMES_FILE:
            return None
        return Record.of(file.stem, file.path, fields.parse_lines(file, parse, faults))

    return finding.read_each(folder, (".txt",), read, faults)


def _names(root: Path, labels: Path | None) -> tuple[str, ...]:
    for path in sorted(root.iterdir(), key=lambda path: (path.stem.lower() != "data", path)):
        if suffix_of(path) in (".yaml", ".yml") and (names := _yaml_names(read_file(path))):
            return names
    listing = finding.find(root, _NAMES_FILE, f"labels/{_NAMES_FILE}")
    listing = listing or (labels and finding.find(labels, _NAMES_FILE))
    return tuple(line for _, line in fields.lines(read_file(listing))) if listing else ()


def _yaml_names(file: File) -> tuple[str, ...]:
    """`names`, as a list or a numbered mapping."""
    import yaml

    text = "\n".join(map(str.rstrip, file.text().splitlines()))  # PyYAML refuses a trailing tab.
    try:
        # The base loader builds only strings, lists and dicts, so a class called `no` stays one.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file.path}:{mark.line + 1}" if mark else file.path
        raise UserError(f"{where}: not valid YAML: {getattr(error, 'problem', error)}") from None
    names = (content.get("names") if isinstance(content, dict) else None) or []
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UserError(f"{file.path}: 'names' should be a plain list, or numbered 0, 1, 2, ...")
    return tuple(names)
