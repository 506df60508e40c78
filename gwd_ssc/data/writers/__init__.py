"""Every format that labels can be written in. Help texts read this, so it imports nothing slow."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gwd_ssc.data.writers.writer import Writer

WRITTEN_FORMATS = ("yolo-obb", "labelme", "coco", "cvat", "dota")


def writer_class(label_format: str) -> "type[Writer]":
    return import_module(f"{__name__}.{label_format.replace('-', '_')}").WRITER
