"""Text parts in the RPN: extra positives in its sampler, ignored anchors in its assigner.

`assign` and `sample` serve MMDetection's detectors, which call them for each image. Ours read only
the settings here, and take the whole batch in `RPNStep`.
"""

from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, RandomSampler, SamplingResult
from mmdet.structures.mask import PolygonMasks
from mmengine.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.errors import UserError
from gwd_ssc.ops.sampling import Drawn, draw_examples
from gwd_ssc.plugin.assigner import SparseMaxIoUAssigner
from gwd_ssc.sada.parts import MIN_IOU, MIN_WIDTH, text_parts


def parts_of(
    anchors: Tensor, instances: InstanceData, part_iou: float, part_width: float
) -> tuple[Tensor, Tensor, Tensor]:
    if not isinstance(instances.get("masks"), PolygonMasks):
        raise UserError("text parts need LoadAnnotations(with_mask=True, poly2mask=False)")
    return text_parts(anchors, instances.masks.masks, part_iou, part_width)


def draw_as(
    sampler: RandomSampler, positive: Tensor, negative: Tensor, spare: Tensor | None = None
) -> Drawn:
    """`draw_examples` with a sampler's settings."""
    settings = sampler.num, sampler.pos_fraction, sampler.neg_pos_ub
    return draw_examples(positive, negative, *settings, spare)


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
            matched = result.gt_inds[anchors]
            result.gt_inds[anchors] = matched.masked_fill(matched == 0, -1)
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
        priors, matched = pred_instances.priors, assign_result.gt_inds
        anchors, texts, parts = parts_of(priors, gt_instances, *self.thresholds)
        whole = matched > 0
        on_part = torch.zeros_like(whole).index_fill_(0, anchors, True)
        drawn = draw_as(self, whole[None], ((matched == 0) & ~on_part)[None], on_part[None])
        positives = drawn.indices[drawn.positive].sort().values
        negatives = drawn.indices[drawn.negative].sort().values

        promoted = ~whole[positives]
        rows = torch.searchsorted(anchors, positives[promoted])
        matched[anchors[rows]] = texts[rows] + 1
        assign_result.labels[anchors[rows]] = gt_instances.labels[texts[rows]]
        is_gt = torch.zeros_like(whole, dtype=torch.uint8)
        result = SamplingResult(
            positives, negatives, priors, gt_instances.bboxes, assign_result, is_gt
        )
        result.pos_gt_bboxes[promoted] = parts[rows]
        return result
