"""The stock detectors, finishing with exact rescaling and NMS on every stack."""

from typing import Any

from mmdet.models import BaseDetector, RetinaNet
from mmdet.structures import SampleList
from mmdet.structures.bbox import get_box_tensor
from mmengine import ConfigDict
from mmengine.registry import MODELS
from mmrotate.models import RefineSingleStageDetector
from torch import Tensor

from gwd_ssc.ops import rotated_nms
from gwd_ssc.ops.boxes import rescale_rotated


class _ExactNMS(BaseDetector):
    """Takes NMS over from the heads, which can only call the ops inside mmcv."""

    def __init__(self, *, test_cfg: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(test_cfg=ConfigDict(test_cfg, nms=None, max_per_img=None), **kwargs)
        self.iou_threshold = test_cfg["nms"]["iou_threshold"]
        self.max_per_img = test_cfg["max_per_img"]

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        samples = super().predict(batch_inputs, batch_data_samples, rescale=False)
        for sample in samples:
            found = sample.pred_instances
            found.bboxes = get_box_tensor(found.bboxes)
            if rescale:
                found.bboxes = rescale_rotated(found.bboxes, *(1 / s for s in sample.scale_factor))
            keep = rotated_nms(found.bboxes, found.scores, self.iou_threshold, found.labels)
            sample.pred_instances = found[keep[: self.max_per_img]]
        return samples


@MODELS.register_module()
class RotatedRetinaNet(_ExactNMS, RetinaNet):
    """`RetinaNet`, with the same arguments and weights."""


@MODELS.register_module()
class R3Det(_ExactNMS, RefineSingleStageDetector):
    """`RefineSingleStageDetector`, with the same arguments and weights."""
