"""The first step of every pipeline."""

from typing import Any

import cv2
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS

from gwd_ssc.io.images import read_image
from gwd_ssc.io.levels import DEFAULT_RULE


@TRANSFORMS.register_module()
class LoadImage(BaseTransform):
    """`LoadImageFromFile` for any image type, turned by EXIF only where the labels are."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        rule = results.get("pixel_rule", DEFAULT_RULE)
        image = read_image(results["img_path"], results.get("exif", False), rule)
        results["img"] = cv2.cvtColor(image, cv2.COLOR_RGB2BGR, dst=image)
        results["img_shape"] = results["ori_shape"] = image.shape[:2]
        return results
