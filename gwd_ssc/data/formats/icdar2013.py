"""ICDAR2013 Focused Scene Text: `left top right bottom "text"`, with spaces or commas."""

from pathlib import Path

from gwd_ssc.data import fields
from gwd_ssc.data.formats import rrc
from gwd_ssc.data.records import Instance, Record, Split
from gwd_ssc.errors import Faults

_FOLDERS = {
    "train": rrc.Folders(["Challenge2_Training_Task12_Images"], ["Challenge2_Training_Task1_GT"]),
    "test": rrc.Folders(["Challenge2_Test_Task12_Images"], ["Challenge2_Test_Task1_GT"]),
}
LAYOUT = rrc.describe(_FOLDERS)


def read_labels(path: Path, faults: Faults) -> list[Record]:
    return rrc.read_labels(path, _parse, faults)


def load(root: Path, split: str, faults: Faults) -> Split:
    return rrc.load(root, split, _FOLDERS, _parse, faults)


def _parse(line: str) -> Instance:
    box, text = fields.numbers_then_text(line, 4)
    return Instance(fields.upright_box(*box), ignore=rrc.is_dont_care(text))
