"""Datasets as downloaded, read into one record type. Nothing here imports torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gwd_ssc.data.label_formats import LABEL_FORMATS

if TYPE_CHECKING:
    from gwd_ssc.data.recognising import detect_format
    from gwd_ssc.data.records import Record, Split, Tile
    from gwd_ssc.data.splits import load_split, split_names
    from gwd_ssc.data.stitching import whole_images
    from gwd_ssc.data.tiling import tile_split
    from gwd_ssc.io.images import image_size, read_image

__all__ = [
    "LABEL_FORMATS",
    "Record",
    "Split",
    "Tile",
    "detect_format",
    "image_size",
    "load_split",
    "read_image",
    "split_names",
    "tile_split",
    "whole_images",
]

# Imported on first use, so that a help text can list the formats without waiting for NumPy.
_MODULES = {
    "Record": "data.records",
    "Split": "data.records",
    "Tile": "data.records",
    "detect_format": "data.recognising",
    "image_size": "io.images",
    "load_split": "data.splits",
    "read_image": "io.images",
    "split_names": "data.splits",
    "tile_split": "data.tiling",
    "whole_images": "data.stitching",
}

if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"gwd_ssc.{_MODULES[name]}"), name)
