"""A text detector's candidates at test time, with no limit on how many an image may have.

An RPN's usual limits keep a fixed number of its best proposals, which a page of small words soon
exceeds. Here they are the least that it keeps: every proposal that it is sure of stays too.
`select_proposals` has no branch on its data, so an exported graph is a trace of the same code.
"""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import nms

from gwd_ssc.ops.selection import clip_corners, top_mask, with_filler

# An RPN that has learnt nothing yet gives every anchor about a half.
_SURE = 0.8


def propose_texts(model: Any, batch: Tensor, samples: SampleList) -> list[InstanceData]:
    """Each image's boxes, scores, labels and `mask_probs`, from a detector with a `TextRoIHead`."""
    features = model.extract_feat(batch)
    logits, deltas = model.rpn_head(features)
    proposals = []
    for index, sample in enumerate(samples):
        own_logits = [level[index] for level in logits]
        own_deltas = [level[index] for level in deltas]
        size = logits[0].new_tensor(sample.img_shape[:2], dtype=torch.float32)
        boxes = select_proposals(model.rpn_head, own_logits, own_deltas, size, model.test_cfg.rpn)
        proposals.append(InstanceData(bboxes=boxes))
    metas = [sample.metainfo for sample in samples]
    found = model.roi_head.predict_bbox(features, metas, proposals, model.test_cfg.rcnn)
    return model.roi_head.add_masks(features, found)


def select_proposals(
    head: Any, logits: Sequence[Tensor], deltas: Sequence[Tensor], size: Tensor, cfg: Any
) -> Tensor:
    """(N, 4) boxes from the RPN's (channels, H, W) outputs for one image of (height, width)."""
    level_boxes, level_scores = [], []
    for level, (logit, delta) in enumerate(zip(logits, deltas, strict=True)):
        scores = _objectness(head, logit)
        chosen = top_mask(scores, cfg.nms_pre) | (scores > _SURE)
        height, width = logit.shape[-2:]
        cells = with_filler(chosen.view(height, width, -1).nonzero())
        y, x, kind = cells[:, 0], cells[:, 1], cells[:, 2]
        anchors = _anchors_at(head.prior_generator, level, x, y, kind)
        offsets = delta.unflatten(0, (-1, 4)).permute(2, 3, 0, 1)[y, x, kind]
        boxes = clip_corners(head.bbox_coder.decode(anchors, offsets), size)[:-1]
        scores = scores.view(height, width, -1)[y, x, kind][:-1]
        short_sides = torch.minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
        large_enough = short_sides > cfg.get("min_bbox_size", -1)
        boxes, scores = boxes[large_enough], scores[large_enough]
        kept = nms(boxes, scores, cfg.nms.iou_threshold)
        level_boxes.append(boxes[kept])
        level_scores.append(scores[kept])
    boxes, scores = torch.cat(level_boxes), torch.cat(level_scores)
    return boxes[top_mask(scores, cfg.max_per_img) | (scores > _SURE)]


def _objectness(head: Any, logits: Tensor) -> Tensor:
    by_anchor = logits.permute(1, 2, 0).reshape(-1, head.cls_out_channels).float()
    return by_anchor[:, 0].sigmoid() if head.use_sigmoid_cls else by_anchor.softmax(dim=1)[:, 0]


def _anchors_at(generator: Any, level: int, x: Tensor, y: Tensor, kind: Tensor) -> Tensor:
    """(N, 4): only these cells' anchors, since a level may have half a million."""
    stride_x, stride_y = generator.strides[level]
    left, top = x.float() * stride_x, y.float() * stride_y
    base_anchors = generator.base_anchors[level].to(left)
    return base_anchors[kind] + torch.stack([left, top, left, top], dim=1)
