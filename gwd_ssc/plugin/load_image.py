"""The first step of every pipeline."""

from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS

from gwd_ssc.io.images import image_size
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule
from gwd_ssc.io.pixel_cache import GIB, PixelCache
from gwd_ssc.io.reduced import read_reduced


@TRANSFORMS.register_module()
class LoadImage(BaseTransform):
    """`LoadImageFromFile` for any image type, turned by EXIF only where the labels are.

    A dataset whose next use of the pixels is `SADACrop` may ask for them smaller, by the whole
    number `results["reduction"]`. The shapes in `results` stay those of the whole image.

    Args:
        cache_gib: decode each image once, and keep up to this many GiB of them in a `PixelCache`.
    """

    def __init__(self, cache_gib: float = 0) -> None:
        self.cache = PixelCache(cache_gib * GIB) if cache_gib > 0 else None

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        path, exif = Path(results["img_path"]), results.get("exif", False)
        reduction = results.get("reduction", 1)
        settings = exif, results.get("pixel_rule", DEFAULT_RULE), reduction
        decode = partial(_read_bgr, path, *settings)
        results["img"] = self.cache.get(path, settings, decode) if self.cache else decode()
        shape = results["img"].shape[:2] if reduction == 1 else image_size(path, exif)[::-1]
        results["img_shape"] = results["ori_shape"] = shape
        return results


def _read_bgr(path: Path, exif: bool, rule: PixelRule, reduction: int) -> np.ndarray:
    image = read_reduced(path, exif, rule, reduction)
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR, dst=image)
