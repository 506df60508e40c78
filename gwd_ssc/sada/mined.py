"""The file of mined negative crops."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from gwd_ssc.errors import UserError
from gwd_ssc.io.files import atomic_write, read_file
from gwd_ssc.sada.epoch import Crop
from gwd_ssc.sada.pyramid import Pyramid

FORMAT_VERSION = 1


def write_mined(path: Path, pyramid: Pyramid, crops: Sequence[Crop], ids: Sequence[str]) -> None:
    rows = [[ids[crop.image], crop.level, crop.x, crop.y] for crop in crops]
    content = {"format_version": FORMAT_VERSION, **_geometry(pyramid), "crops": rows}
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(content))


def read_mined(
    path: Path, pyramid: Pyramid, ids: Sequence[str], left_out: Collection[str] = ()
) -> list[Crop]:
    """The crops, with each image named by its position in `ids`.

    Those of the images in `left_out`, which this run validates on, are not used.
    """
    content = read_file(path).json()
    positions = {image_id: position for position, image_id in enumerate(ids)}
    try:
        if content["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {content['format_version']}: upgrade gwd_ssc"
            )
        for key, value in _geometry(pyramid).items():
            if content[key] != value:
                raise UserError(f"{path} was mined with {key}={content[key]}, not {value}")
        crops = []
        for number, (image_id, level, x, y) in enumerate(content["crops"], 1):
            if image_id in left_out:
                continue
            if image_id not in positions:
                raise UserError(f"{path}, crop {number}: the dataset has no image {image_id!r}")
            if not (0 <= level < len(pyramid.scales) and x >= 0 and y >= 0):
                raise UserError(f"{path}, crop {number}: its level or corner is out of range")
            crops.append(Crop(positions[image_id], int(level), int(x), int(y)))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UserError(f"{path}: not a file of mined crops ({error!r})") from None
    return crops


def _geometry(pyramid: Pyramid) -> dict[str, Any]:
    """The settings that give a crop's level and corner their meaning."""
    return {"scales": [list(scale) for scale in pyramid.scales], "crop_size": pyramid.crop_size}
