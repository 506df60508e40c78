"""ICDAR2015 Incidental Scene Text: `x1,y1,...,x4,y4,text` in `gt_img_N.txt`."""

import re

from gwd_ssc.data import fields
from gwd_ssc.data.formats import rrc
from gwd_ssc.data.records import Instance

_FOLDERS = {
    "train": rrc.Folders(["ch4_training_images"], ["ch4_training_localization_transcription_gt"]),
    "test": rrc.Folders(
        ["ch4_test_images"], ["Challenge4_Test_Task1_GT", "Challenge4_Test_Task4_GT"]
    ),
}

_MLT_DONT_CARE = re.compile(r"[A-Z][a-z]+,###")


def _parse(line: str) -> Instance:
    corners, text = fields.numbers_then_text(line, 8)
    if _MLT_DONT_CARE.fullmatch(text):  # Read as a word, it would silently change the score.
        raise ValueError(f"{text!r} starts with a script name: these are labels of mlt2017")
    return Instance(corners, ignore=rrc.is_dont_care(text))


READER = rrc.Competition(_FOLDERS, _parse)
read_labels = READER.read_labels
