"""DOTA: `x1 y1 ... x4 y4 class difficulty`, a file an image."""

import re
from collections.abc import Sequence

from gwd_ssc.data.writers.writer import PLACES, LabelledImage, Writer
from gwd_ssc.errors import UserError


def as_one_field(name: str) -> str:
    return re.sub(r'[\s,;"]+', "-", name)


class DOTA(Writer):
    label_file = "labelTxt/{}.txt"

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        spellings: dict[str, str] = {}
        for name in classes:
            other = spellings.setdefault(as_one_field(name).casefold(), name)
            if other != name:
                raise UserError(f"dota cannot tell the class {name!r} from {other!r}")

    def label_text(self, image: LabelledImage) -> str:
        rows = self.quadrilaterals(image.shapes).reshape(-1, 8).round(PLACES).tolist()
        lines = []
        for row, shape in zip(rows, image.shapes, strict=True):
            name = as_one_field(shape.label)
            if name != shape.label:
                self.note(f"objects of {shape.label!r} written as {name!r}")
            lines.append(" ".join([*map(str, row), name, "1" if shape.ignore else "0"]))
        return "".join(f"{line}\n" for line in lines)


WRITER = DOTA
