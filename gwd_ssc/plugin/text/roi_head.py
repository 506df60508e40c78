"""The stock RoI head, ending in polygons instead of image-sized masks."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import StandardRoIHead
from mmdet.structures.bbox import bbox2roi
from mmengine.registry import MODELS, TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor


@MODELS.register_module()
class TextRoIHead(StandardRoIHead):
    """Trains as `StandardRoIHead` does, with the same weights.

    Args:
        postprocessor: `MaskNMS` or `BoxNMS`.
    """

    def __init__(self, postprocessor: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.postprocessor = TASK_UTILS.build(postprocessor)

    def predict_mask(
        self,
        x: Sequence[Tensor],
        batch_img_metas: list[dict[str, Any]],
        results_list: list[InstanceData],
        rescale: bool = False,
    ) -> list[InstanceData]:
        candidates = self.add_masks(x, batch_img_metas, results_list, rescale)
        return list(map(self.postprocessor, candidates))

    def add_masks(
        self,
        x: Sequence[Tensor],
        batch_img_metas: list[dict[str, Any]],
        results_list: list[InstanceData],
        rescale: bool,
    ) -> list[InstanceData]:
        """Give each box its d × d `mask_probs`, and with `rescale` its original coordinates."""
        logits = self._mask_forward(x, bbox2roi([r.bboxes for r in results_list]))["mask_preds"]
        per_image = logits.split([len(found) for found in results_list])
        for found, own, meta in zip(results_list, per_image, batch_img_metas, strict=True):
            channel = 0 if self.mask_head.class_agnostic else found.labels
            found.mask_probs = own[torch.arange(len(own), device=own.device), channel].sigmoid()
            if rescale:
                found.bboxes = found.bboxes / found.bboxes.new_tensor(meta["scale_factor"]).repeat(
                    2
                )
        return results_list
