"""Plain rotation, which the paper compares SADA with."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.structures.mask import PolygonMasks
from mmengine.registry import TRANSFORMS

from gwd_ssc.geometry.polygons import warp_matrix


@TRANSFORMS.register_module()
class RandomRotatePolygons(BaseTransform):
    """Turns the image by a multiple of `step` degrees, on a canvas that holds all of it.

    MMDetection's `Rotate` takes no polygons, and its boxes grow as they turn.
    """

    def __init__(self, step: int = 10) -> None:
        self.step = step

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        angle = np.radians(self.step * np.random.randint(360 // self.step))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        size = np.array(results["img"].shape[1::-1])
        canvas = (np.abs(turn) @ size).round()
        shift, (width, height) = (canvas - turn @ size) / 2, canvas.astype(int).tolist()
        matrix = warp_matrix(turn, shift)
        polygons = [
            [(piece.reshape(-1, 2) @ turn.T + shift).ravel() for piece in mask]
            for mask in results["gt_masks"]
        ]
        masks = PolygonMasks(polygons, height, width)
        results.update(
            img=cv2.warpAffine(results["img"], matrix, (width, height)),
            img_shape=(height, width),
            gt_masks=masks,
            gt_bboxes=masks.get_bboxes("hbox"),
        )
        return results
