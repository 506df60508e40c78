"""Text parts in the RPN: extra positives in its sampler, ignored anchors in its assigner."""

from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, RandomSampler, SamplingResult
from mmdet.structures.mask import PolygonMasks
from mmengine.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.errors import UserError
from gwd_ssc.plugin.assigner import SparseMaxIoUAssigner
from gwd_ssc.sada.parts import MIN_IOU, MIN_WIDTH, text_parts


def parts_of(
    anchors: Tensor, instances: InstanceData, part_iou: float, part_width: float
) -> tuple[Tensor, Tensor, Tensor]:
    if not isinstance(instances.get("masks"), PolygonMasks):
        raise UserError("text parts need LoadAnnotations(with_mask=True, poly2mask=False)")
    return text_parts(anchors, instances.masks.masks, part_iou, part_width)


def _ignore_if_background(result: AssignResult, anchors: Tensor) -> None:
    matched = result.gt_inds[anchors]
    result.gt_inds[anchors] = matched.masked_fill(matched == 0, -1)


@TASK_UTILS.register_module()
class TextPartAssigner(SparseMaxIoUAssigner):
    """Also ignores the background anchors that fit a part of an ignored text."""

    def __init__(
        self, part_iou: float = MIN_IOU, part_width: float = MIN_WIDTH, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.thresholds = part_iou, part_width

    def assign(
        self,
        pred_instances: InstanceData,
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
        **kwargs: Any,
    ) -> AssignResult:
        result = super().assign(pred_instances, gt_instances, gt_instances_ignore)
        if gt_instances_ignore:
            anchors, _, _ = parts_of(pred_instances.priors, gt_instances_ignore, *self.thresholds)
            _ignore_if_background(result, anchors)
        return result


@TASK_UTILS.register_module()
class TextPartSampler(RandomSampler):
    """Makes up a shortage of positives with anchors that fit a part, which becomes their target."""

    def __init__(
        self, part_iou: float = MIN_IOU, part_width: float = MIN_WIDTH, **kwargs: Any
    ) -> None:
        super().__init__(add_gt_as_proposals=False, **kwargs)
        self.thresholds = part_iou, part_width

    def sample(
        self,
        assign_result: AssignResult,
        pred_instances: InstanceData,
        gt_instances: InstanceData,
        **kwargs: Any,
    ) -> SamplingResult:
        anchors, texts, parts = parts_of(pred_instances.priors, gt_instances, *self.thresholds)
        # A part that is not needed is still text, so it must not be drawn as a negative.
        _ignore_if_background(assign_result, anchors)
        shortage = int(self.num * self.pos_fraction) - int((assign_result.gt_inds > 0).sum())
        free = (assign_result.gt_inds[anchors] < 0).nonzero()[:, 0]
        chosen = self.random_choice(free, min(max(shortage, 0), len(free)))
        anchors, texts = anchors[chosen], texts[chosen]
        assign_result.gt_inds[anchors] = texts + 1
        assign_result.labels[anchors] = gt_instances.labels[texts]
        result = super().sample(assign_result, pred_instances, gt_instances, **kwargs)
        result.pos_gt_bboxes[torch.searchsorted(result.pos_inds, anchors)] = parts[chosen]
        return result
