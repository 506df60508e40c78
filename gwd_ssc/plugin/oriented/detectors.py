"""The stock detectors, with `test_scales`, and with exact rescaling and NMS on every stack."""

from typing import Any

from mmdet.models import RetinaNet
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import get_box_tensor
from mmengine import ConfigDict
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from mmrotate.models import RefineSingleStageDetector
from torch import Tensor

from gwd_ssc.ops import rotated_nms
from gwd_ssc.ops.boxes import rescale_rotated
from gwd_ssc.plugin.multiscale import MultiScale
from gwd_ssc.plugin.oriented.training import BatchTraining


class _ExactNMS(MultiScale):
    """Takes NMS over from the heads, which can only call the ops inside mmcv."""

    def __init__(self, *, test_cfg: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(test_cfg=ConfigDict(test_cfg, nms=None, max_per_img=None), **kwargs)
        self.iou_threshold = test_cfg["nms"]["iou_threshold"]
        self.max_per_img = test_cfg["max_per_img"]

    def propose(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        stock = super(MultiScale, self).predict(batch, samples, rescale=False)
        proposed = [sample.pred_instances for sample in stock]
        for found in proposed:
            found.bboxes = get_box_tensor(found.bboxes)
        return proposed

    def scale_boxes(self, boxes: Tensor, x: float, y: float) -> Tensor:
        return rescale_rotated(boxes, x, y)

    def suppress(self, candidates: InstanceData, sample: DetDataSample) -> InstanceData:
        boxes, scores, labels = candidates.bboxes, candidates.scores, candidates.labels
        keep = rotated_nms(boxes, scores, self.iou_threshold, labels)
        return candidates[keep[: self.max_per_img]]


@MODELS.register_module()
class RotatedRetinaNet(_ExactNMS, BatchTraining, RetinaNet):
    """`RetinaNet`, with the same weights and arguments, and `test_scales`."""


@MODELS.register_module()
class R3Det(_ExactNMS, BatchTraining, RefineSingleStageDetector):
    """`RefineSingleStageDetector`, with the same weights and arguments, and `test_scales`."""
