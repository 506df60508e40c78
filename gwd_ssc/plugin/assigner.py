"""The anchor assigner of both detectors."""

from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, BaseAssigner
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.ops import BACKGROUND, assign_by_iou
from gwd_ssc.ops.boxes import rotated_to_upright


@TASK_UTILS.register_module()
class SparseMaxIoUAssigner(BaseAssigner):
    """`MaxIoUAssigner` without its objects × anchors matrix; see `gwd_ssc.ops.assign_by_iou`.

    Args:
        ignore_iof_thr: the part of a background anchor that may lie in an ignored region.
        horizontal: match rotated boxes by the upright boxes around them. It is implied when the
            anchors are upright boxes.
    """

    def __init__(
        self,
        pos_iou_thr: float,
        neg_iou_thr: float,
        min_pos_iou: float = 0.0,
        match_low_quality: bool = True,
        ignore_iof_thr: float = 0.5,
        horizontal: bool = False,
    ) -> None:
        if not 0 < ignore_iof_thr <= 1:
            raise ValueError(f"ignore_iof_thr must be in (0, 1], got {ignore_iof_thr}")
        self.pos_iou_thr = pos_iou_thr
        self.neg_iou_thr = neg_iou_thr
        self.best_anchor_iou = min_pos_iou if match_low_quality else None
        self.ignore_iof_thr = ignore_iof_thr
        self.horizontal = horizontal

    def assign(
        self,
        pred_instances: InstanceData,
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
        **kwargs: Any,
    ) -> AssignResult:
        upright = self.horizontal or pred_instances.priors.size(-1) == 4

        def plain(boxes: Any) -> Tensor:
            tensor = get_box_tensor(boxes)
            return rotated_to_upright(tensor) if upright and tensor.shape[1] == 5 else tensor

        matched, overlaps = assign_by_iou(
            plain(pred_instances.priors),
            plain(gt_instances.bboxes),
            plain(gt_instances_ignore.bboxes) if gt_instances_ignore else None,
            positive_iou=self.pos_iou_thr,
            negative_iou=self.neg_iou_thr,
            best_anchor_iou=self.best_anchor_iou,
            ignore_fraction=self.ignore_iof_thr,
        )
        gt_inds = matched - BACKGROUND  # MMDetection counts objects from 1, after background.
        labels = torch.cat([gt_inds.new_full((1,), -1), gt_instances.labels])[gt_inds.clamp(min=0)]
        return AssignResult(len(gt_instances), gt_inds, overlaps, labels)
