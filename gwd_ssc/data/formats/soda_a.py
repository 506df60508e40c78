"""SODA-A: a JSON file an image, in COCO's manner but with a flat `poly` for each object."""

from pathlib import Path
from typing import Any

from gwd_ssc.data import fields, sniffing
from gwd_ssc.data.orientation import labelled_upright
from gwd_ssc.data.per_image import PerImageReader
from gwd_ssc.data.records import Instance, Record
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

_REGION = "ignore"  # The last category marks regions in which nothing counts.


class SODAA(PerImageReader):
    layout = "Annotations/<split>/ and Images/"
    suffixes = (".json",)

    def is_own(self, path: Path) -> bool:
        has_one_image = sniffing.contains(path, r'"images"\s*:\s*\{')
        return has_one_image and sniffing.has_keys(path, "annotations", "categories")

    def parse(self, file: File, faults: Faults) -> tuple[Record, Any]:
        content = file.json()
        categories = fields.by_id(content, "categories", "name")

        def parse(item: Any) -> Instance:
            category_id = fields.reference(item, "category_id", categories, "categories")
            name = fields.class_name(categories[category_id]["name"])
            outline = fields.coordinates(fields.member(item, "poly", list))
            return Instance(outline, name, ignore=name == _REGION)

        items = fields.member(content, "annotations", list)
        found = fields.parse_list(file.path, "annotations", items, parse, faults)
        return Record.of(file.stem, file.path, found), fields.member(content, "images", dict)

    def fit(self, record: Record, image: Path, content: Any) -> None:
        record.exif = labelled_upright(image, content.get("width"), content.get("height"))


READER = SODAA()
