"""The stock RoI head, ending in polygons instead of image-sized masks."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import StandardRoIHead
from mmdet.structures.bbox import bbox2roi, scale_boxes
from mmdet.structures.mask import PolygonMasks
from mmengine.registry import MODELS, TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor


@MODELS.register_module()
class TextRoIHead(StandardRoIHead):
    """Trains as `StandardRoIHead` does, with the same weights.

    Args:
        postprocessor: `MaskNMS` or `BoxNMS`.
        with_masks: also give image-sized `masks`, for stock metrics and visualisers.
    """

    def __init__(
        self, postprocessor: dict[str, Any], with_masks: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.postprocessor = TASK_UTILS.build(postprocessor)
        self.with_masks = with_masks

    def predict_mask(
        self,
        x: Sequence[Tensor],
        batch_img_metas: list[dict[str, Any]],
        results_list: list[InstanceData],
        rescale: bool = False,
    ) -> list[InstanceData]:
        candidates = self.add_masks(x, results_list)
        if rescale:
            for found, meta in zip(candidates, batch_img_metas, strict=True):
                found.bboxes = scale_boxes(found.bboxes, [1 / s for s in meta["scale_factor"]])
        shapes = [meta["ori_shape" if rescale else "img_shape"] for meta in batch_img_metas]
        return list(map(self.suppress, candidates, shapes))

    def suppress(self, candidates: InstanceData, shape: tuple[int, int]) -> InstanceData:
        """The texts of an image of this (height, width)."""
        kept = self.postprocessor(candidates)
        if self.with_masks:
            outlines = PolygonMasks([[points.ravel()] for points in kept.polygons], *shape[:2])
            kept.masks = outlines.to_tensor(torch.bool, "cpu")
        return kept

    def add_masks(
        self, x: Sequence[Tensor], results_list: list[InstanceData]
    ) -> list[InstanceData]:
        """Give each box its d × d `mask_probs`."""
        logits = self._mask_forward(x, bbox2roi([r.bboxes for r in results_list]))["mask_preds"]
        per_image = logits.split([len(found) for found in results_list])
        for found, own in zip(results_list, per_image, strict=True):
            found.mask_probs = self.mask_probs(own, found.labels)
        return results_list

    def mask_probs(self, logits: Tensor, labels: Tensor) -> Tensor:
        """From the mask head's (N, classes, d, d) logits, each box's own (N, d, d)."""
        if logits.shape[1] == 1:
            return logits[:, 0].sigmoid()
        channels = labels[:, None, None, None].expand(-1, 1, *logits.shape[2:])
        return logits.gather(1, channels)[:, 0].sigmoid()
