"""The stock detectors, with `test_scales`, and with exact rescaling and NMS on every stack."""

import sys
from typing import Any

import torch
from mmdet.models import RetinaNet
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import get_box_tensor
from mmengine import ConfigDict
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from mmrotate.models import RefineSingleStageDetector
from torch import Tensor

from gwd_ssc.inference.postprocessing import select_objects
from gwd_ssc.plugin.multiscale import MultiScale, to_candidates
from gwd_ssc.plugin.oriented.training import BatchTraining


class _ExactNMS(MultiScale):
    """Takes NMS over from the heads, which can only call the ops inside mmcv."""

    def __init__(self, *, test_cfg: dict[str, Any], **kwargs: Any) -> None:
        # MMDetection's heads would take a limit of -1 to mean all but one.
        nms_pre = _limit(test_cfg.get("nms_pre")) or sys.maxsize
        for_heads = ConfigDict(test_cfg, nms=None, nms_pre=nms_pre, max_per_img=None)
        super().__init__(test_cfg=for_heads, **kwargs)
        self.iou_threshold = test_cfg["nms"]["iou_threshold"]
        self.nms_pre = _limit(test_cfg.get("nms_pre"))
        self.max_per_img = _limit(test_cfg.get("max_per_img"))

    def propose(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        stock = super(MultiScale, self).predict(batch, samples, rescale=False)
        proposed = [sample.pred_instances for sample in stock]
        for found in proposed:
            found.bboxes = get_box_tensor(found.bboxes)
        return proposed

    def suppress(self, candidates: InstanceData, sample: DetDataSample) -> InstanceData:
        kept = select_objects(to_candidates(candidates), self.iou_threshold)
        return candidates[torch.from_numpy(kept[: self.max_per_img])]


def _limit(setting: int | None) -> int | None:
    return None if setting == -1 else setting


@MODELS.register_module()
class RotatedRetinaNet(_ExactNMS, BatchTraining, RetinaNet):
    """`RetinaNet`, with the same weights and arguments, and `test_scales`."""


@MODELS.register_module()
class R3Det(_ExactNMS, BatchTraining, RefineSingleStageDetector):
    """`RefineSingleStageDetector`, with the same weights and arguments, and `test_scales`."""
