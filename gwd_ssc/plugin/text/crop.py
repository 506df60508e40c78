"""SADA's crop step as a pipeline transform."""

from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.structures.bbox import BaseBoxes, HorizontalBoxes
from mmdet.structures.mask import BitmapMasks, PolygonMasks
from mmengine.registry import TRANSFORMS

from gwd_ssc.geometry.polygons import bounds, warp_matrix
from gwd_ssc.geometry.scales import Size, scaled_size
from gwd_ssc.io.reduced import reduction_for
from gwd_ssc.sada.clipping import clip_texts
from gwd_ssc.sada.epoch import CropPlan
from gwd_ssc.sada.pyramid import Pyramid

CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]


@TRANSFORMS.register_module()
class SADACrop(BaseTransform):
    """Scales the image to one level of the pyramid and cuts one crop from it.

    It goes straight after `LoadAnnotations`, in place of `Resize`. `SADADataset` tells it which
    crop to cut; under any other dataset it takes one of the image's positive crops at random.
    Objects that are out of range, or of which only a sliver is left, get an ignore flag. Masks may
    be polygons, bitmaps or absent.

    Args:
        zoom: the crop is enlarged or shrunk about its centre, by up to this factor.
        turn: and turned either way, by up to this many degrees.
        pyramid: the fields of `gwd_ssc.sada.pyramid.Pyramid`.
    """

    def __init__(self, zoom: float = 1.0, turn: float = 0.0, **pyramid: Any) -> None:
        self.zoom = zoom
        self.turn = turn
        self.pyramid = Pyramid(**pyramid)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, masks, given = results["img"], results.get("gt_masks"), results["gt_bboxes"]
        reduction = results.pop("reduction", 1)
        size = (image.shape if reduction == 1 else results["ori_shape"])[1::-1]
        boxes = np.asarray(given.tensor if isinstance(given, BaseBoxes) else given, np.float64)
        ignored = np.asarray(results.get("gt_ignore_flags", np.zeros(len(boxes))), dtype=bool)
        level, x, y = results.get("sada_crop") or self._any_crop(size, boxes[~ignored])
        factor = float(self.pyramid.factors(size)[level])
        ends = np.minimum(np.add((x, y), self.pyramid.crop_size), scaled_size(size, factor))
        width, height = (ends - (x, y)).tolist()
        jitter, centre = self._jitter(), np.array([width, height]) / 2
        linear, shift = factor * jitter, centre - jitter @ (centre + np.array([x, y]))

        if isinstance(masks, PolygonMasks):
            texts = [[piece.reshape(-1, 2) for piece in mask] for mask in masks]
        else:
            texts = [[box[CORNERS]] for box in boxes]
        clipped = clip_texts(texts, size, np.column_stack([linear, shift]), (width, height))
        kept = np.array([text.number for text in clipped], dtype=np.intp)
        slivers = np.array([text.sliver for text in clipped], dtype=bool)
        in_range = self.pyramid.in_range(boxes, size)[level]
        boxes = bounds([np.concatenate(text.pieces) for text in clipped]).astype(np.float32)

        def cut(array: np.ndarray, reduction: int = 1) -> np.ndarray:
            """Only the crop's own pixels are ever scaled."""
            matrix = warp_matrix(linear * reduction, shift)
            return cv2.warpAffine(array, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)

        results["img"] = cut(image, reduction)
        results.update(img_shape=(height, width), scale_factor=(factor, factor))
        results["gt_bboxes"] = (
            HorizontalBoxes(torch.from_numpy(boxes)) if isinstance(given, BaseBoxes) else boxes
        )
        results["gt_bboxes_labels"] = results["gt_bboxes_labels"][kept]
        results["gt_ignore_flags"] = (ignored | ~in_range)[kept] | slivers
        if isinstance(masks, PolygonMasks):
            polygons = [[piece.ravel() for piece in text.pieces] for text in clipped]
            results["gt_masks"] = PolygonMasks(polygons, height, width)
        elif masks is not None:
            bitmaps = [cut(mask.astype(np.uint8)) for mask in masks.masks[kept]]
            results["gt_masks"] = BitmapMasks(bitmaps, height, width)
        return results

    def reduction(self, size: Size) -> int:
        """By how much an image of this size can be reduced before any crop would enlarge it."""
        return reduction_for(self.pyramid.factors(size).max() * max(self.zoom, 1 / self.zoom))

    def _jitter(self) -> np.ndarray:
        if self.zoom == 1 and not self.turn:  # No draw, which would shift those of later steps.
            return np.eye(2)
        zooming, turning = np.random.uniform(-1, 1, 2)
        return cv2.getRotationMatrix2D((0, 0), self.turn * turning, self.zoom**zooming)[:, :2]

    def _any_crop(self, size: Size, boxes: np.ndarray) -> tuple[int, ...]:
        # NumPy's global state is the one that MMEngine seeds in each worker.
        plan = CropPlan(self.pyramid, [(size, boxes)], seed=np.random.randint(2**31))
        return plan.crop(0, np.random.randint(len(plan)))[1:]
