"""MSRA-TD500: `index difficult x y w h angle`, a box before it is turned about its centre."""

from pathlib import Path

from gwd_ssc.data import fields
from gwd_ssc.data.per_image import PerImageReader
from gwd_ssc.data.records import TEXT, Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File


class MSRATD500(PerImageReader):
    layout = "<split>/, with each image beside its .gt"
    suffixes = (".gt",)
    classes = (TEXT,)
    exif = False

    def is_own(self, path: Path) -> bool:
        return True  # No other format has the suffix.

    def parse(self, file: File, faults: Faults) -> tuple[Record, None]:
        return Record.of(file.stem, file.path, fields.parse_lines(file, _parse, faults)), None


READER = MSRATD500()


def _parse(line: str) -> Instance:
    values = fields.numbers(fields.split(line))
    if len(values) != 7:
        raise ValueError(f"expected index, difficult, x, y, w, h and angle: {len(values)} numbers")
    _, difficult, left, top, width, height, radians = values
    if difficult not in (0, 1):
        raise ValueError(f"the difficulty is {difficult:g}, not 0 or 1")
    return Instance(fields.turned_box(left, top, width, height, radians), ignore=difficult == 1)
