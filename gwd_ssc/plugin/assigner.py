"""The anchor assigners. `assign` is MMDetection's interface, and our heads call `assign_batch`."""

from typing import Any, NamedTuple

import torch
from mmdet.models.task_modules import AssignResult, BaseAssigner
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.ops.assign import IoURule, assign_batch_by_iou
from gwd_ssc.ops.assignment import BACKGROUND, Assignment, BatchObjects
from gwd_ssc.ops.boxes import rotated_to_upright
from gwd_ssc.ops.gaussian_assign import assign_batch_by_gaussian


class BatchPriors(NamedTuple):
    """A batch's anchors; see `assign_batch_by_iou`. The predictions are for those that follow."""

    anchors: Tensor
    valid: Tensor | None = None
    blocks: Tensor | None = None
    boxes: Tensor | None = None
    logits: Tensor | None = None


class BatchAssigner(BaseAssigner):
    """An assigner for which one image is a batch of one."""

    follows_predictions = False

    def assign_batch(
        self, priors: BatchPriors, objects: BatchObjects, labels: Tensor
    ) -> Assignment:
        raise NotImplementedError

    def assign(
        self,
        pred_instances: InstanceData,
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
        **kwargs: Any,
    ) -> AssignResult:
        priors = BatchPriors(get_box_tensor(pred_instances.priors)[None])
        if self.follows_predictions:
            boxes, logits = pred_instances.bboxes[None], pred_instances.scores[None]
            priors = priors._replace(boxes=boxes, logits=logits)
        ignored = get_box_tensor(gt_instances_ignore.bboxes) if gt_instances_ignore else None
        objects = BatchObjects.of_one_image(get_box_tensor(gt_instances.bboxes), ignored)
        found = self.assign_batch(priors, objects, gt_instances.labels)

        gt_inds = found.matched[0] - BACKGROUND  # MMDetection counts objects from 1.
        labels = torch.cat([gt_inds.new_full((1,), -1), gt_instances.labels])[gt_inds.clamp(min=0)]
        return AssignResult(len(gt_instances), gt_inds, found.overlaps[0], labels)


@TASK_UTILS.register_module()
class SparseMaxIoUAssigner(BatchAssigner):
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

    def assign_batch(
        self, priors: BatchPriors, objects: BatchObjects, labels: Tensor
    ) -> Assignment:
        anchors = priors.anchors
        if self.horizontal or anchors.shape[-1] == 4:
            anchors = _upright(anchors.flatten(0, 1)).view(*anchors.shape[:2], 4)
            objects = objects._replace(boxes=_upright(objects.boxes))
        rule = IoURule(
            self.pos_iou_thr, self.neg_iou_thr, self.best_anchor_iou, self.ignore_iof_thr
        )
        return assign_batch_by_iou(anchors, objects, rule, priors.valid, priors.blocks)


@TASK_UTILS.register_module()
class GaussianAssigner(BatchAssigner):
    """For `SparseRetinaHead`, which then learns IoU as its score; see `assign_by_gaussian`.

    An ignored object takes its candidates out of the background, with the anchors that predict a
    box inside it.
    """

    follows_predictions = True

    def __init__(self, candidates: int = 12) -> None:
        self.candidates = candidates

    def assign_batch(
        self, priors: BatchPriors, objects: BatchObjects, labels: Tensor
    ) -> Assignment:
        assert priors.boxes is not None and priors.logits is not None
        return assign_batch_by_gaussian(
            priors.anchors,
            priors.boxes,
            priors.logits,
            objects,
            labels,
            self.candidates,
            priors.valid,
        )


def _upright(boxes: Tensor) -> Tensor:
    return rotated_to_upright(boxes) if boxes.shape[1] == 5 else boxes
