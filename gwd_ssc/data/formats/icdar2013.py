"""ICDAR2013 Focused Scene Text: `left top right bottom "text"`, with spaces or commas."""

from gwd_ssc.data import fields
from gwd_ssc.data.formats import rrc
from gwd_ssc.data.records import Instance

_FOLDERS = {
    "train": rrc.Folders(["Challenge2_Training_Task12_Images"], ["Challenge2_Training_Task1_GT"]),
    "test": rrc.Folders(["Challenge2_Test_Task12_Images"], ["Challenge2_Test_Task1_GT"]),
}


def _parse(line: str) -> Instance:
    box, text = fields.numbers_then_text(line, 4)
    return Instance(fields.upright_box(*box), ignore=rrc.is_dont_care(text))


READER = rrc.Competition(_FOLDERS, _parse)
read_labels = READER.read_labels
