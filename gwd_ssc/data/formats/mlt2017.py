"""ICDAR2017 Multi-lingual Text: `x1,y1,...,x4,y4,script,text` in `gt_img_N.txt`."""

from gwd_ssc.data import fields
from gwd_ssc.data.formats import rrc
from gwd_ssc.data.records import Instance


def _downloads(name: str) -> rrc.Folders:
    images, labels = f"ch8_{name}_images", f"ch8_{name}_localization_transcription_gt"
    return rrc.Folders([images, f"{images}_1"], [f"{labels}_v2", labels])


_FOLDERS = {
    "train": _downloads("training"),
    "val": _downloads("validation"),
    "test": rrc.Folders(["ch8_test_images"], []),
}


def _parse(line: str) -> Instance:
    corners, rest = fields.numbers_then_text(line, 8)
    script, *text = fields.SEPARATOR.split(rest, maxsplit=1)
    if not text:
        raise ValueError(f"expected a script and the text after the corners, found {script!r}")
    return Instance(corners, ignore=rrc.is_dont_care(text[0]))


READER = rrc.Competition(_FOLDERS, _parse)
READER.layout += ". Images may be in parts: ch8_training_images_1/ and so on"
read_labels = READER.read_labels
