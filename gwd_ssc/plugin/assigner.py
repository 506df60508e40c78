"""The anchor assigners."""

from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, BaseAssigner
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.ops import BACKGROUND, IGNORED, assign_by_gaussian, assign_by_iou
from gwd_ssc.ops.assign import mostly_inside
from gwd_ssc.ops.boxes import rotated_to_upright
from gwd_ssc.ops.gaussian_assign import nearest_anchors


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
        return _result(matched, overlaps, gt_instances)


@TASK_UTILS.register_module()
class GaussianAssigner(BaseAssigner):
    """For `SparseRetinaHead`, which then learns IoU as its score; see `assign_by_gaussian`.

    An ignored object takes its candidates out of the background, with the anchors that predict a
    box inside it.
    """

    follows_predictions = True

    def __init__(self, candidates: int = 12) -> None:
        self.candidates = candidates

    def assign(
        self,
        pred_instances: InstanceData,
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
        **kwargs: Any,
    ) -> AssignResult:
        anchors, boxes = get_box_tensor(pred_instances.priors), pred_instances.bboxes
        objects = get_box_tensor(gt_instances.bboxes), gt_instances.labels
        count = min(self.candidates, len(anchors))
        matched, quality = assign_by_gaussian(
            anchors, boxes, pred_instances.scores, *objects, count
        )
        if gt_instances_ignore:
            ignored = get_box_tensor(gt_instances_ignore.bboxes)
            excused = mostly_inside(boxes, ignored)
            excused.index_fill_(0, nearest_anchors(anchors, ignored, count).flatten(), True)
            matched.masked_fill_(excused & (matched == BACKGROUND), IGNORED)
        return _result(matched, quality, gt_instances)


def _result(matched: Tensor, overlaps: Tensor, objects: InstanceData) -> AssignResult:
    gt_inds = matched.sub_(BACKGROUND)  # MMDetection counts objects from 1, after background.
    labels = torch.cat([gt_inds.new_full((1,), -1), objects.labels])[gt_inds.clamp(min=0)]
    return AssignResult(len(objects), gt_inds, overlaps, labels)
