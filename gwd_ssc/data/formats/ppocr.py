"""PPOCRLabel and PaddleOCR: a line an image, with its path, a tab and a JSON list of words."""

import json
import re
from pathlib import Path
from typing import Any

from gwd_ssc.data import fields, sniffing
from gwd_ssc.data.exports import Entry, ExportReader
from gwd_ssc.data.records import TEXT, Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

_LIST_START = re.compile(r"\s\[\s*[{\]]")  # An editor may have turned the tab into spaces.
_DONT_CARE = ("###", "*")


class PPOCR(ExportReader):
    layout = "<split>/Label.txt beside the images, or <split>.txt with paths from the root"
    file_suffixes = (".txt",)
    classes = (TEXT,)

    def is_own(self, path: Path) -> bool:
        first_line, _, _ = sniffing.head(path).lstrip().partition("\n")
        return bool(_LIST_START.search(first_line)) and sniffing.has_keys(path, "points")

    def parse(self, file: File, faults: Faults) -> list[Entry]:
        entries = []
        for line, (name, words) in fields.parse_lines(file, _split_line, faults):
            found = fields.parse_each(file.path, ((line, word) for word in words), _parse, faults)
            entries.append(Entry(Record.of(name, file.path, found), name))
        return entries


READER = PPOCR()


def _split_line(line: str) -> tuple[str, list[Any]]:
    start = _LIST_START.search(line)
    if not start:
        raise ValueError("expected an image's path, a tab and a JSON list")
    try:
        return line[: start.start()].strip(), json.loads(line[start.start() :])
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {getattr(error, 'msg', error)}") from None


def _parse(word: Any) -> Instance:
    points = fields.coordinates(fields.member(word, "points", list))
    ignore = word.get("transcription") in _DONT_CARE or fields.is_ignored(word)
    return Instance(points, ignore=ignore)
