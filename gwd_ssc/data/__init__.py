"""Datasets as downloaded, read into one record type. Nothing here imports torch."""

from gwd_ssc.data.records import Record, Split, Tile
from gwd_ssc.data.splits import LABEL_FORMATS, load_split
from gwd_ssc.data.stitching import whole_images
from gwd_ssc.data.tiling import tile_split
from gwd_ssc.io.images import image_size, read_image

__all__ = [
    "LABEL_FORMATS",
    "Record",
    "Split",
    "Tile",
    "image_size",
    "load_split",
    "read_image",
    "tile_split",
    "whole_images",
]
