"""Each detector's `propose` for one image, written so that a trace of it suits any image.

The stock code branches on its data and takes sizes as Python numbers, which a trace would freeze.
Both graphs take the normalised and padded (1, 3, H, W) image, its (height, width) before padding,
and the score that a candidate must exceed.
"""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor, nn
from torch.nn.functional import pad
from torchvision.ops import nms, roi_align


class OrientedGraph(nn.Module):
    """RetinaNet or R3Det."""

    outputs = ("bboxes", "scores", "labels")

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, size: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        model = self.model
        x = model.extract_feat(image)
        refiners = getattr(model, "bbox_head_refine", [])
        head = model.bbox_head_init if refiners else model.bbox_head
        logits, deltas = head(x)
        priors = head.filter_bboxes(logits, deltas)[0] if refiners else _anchors(head, logits)
        for stage, head in enumerate(refiners, 1):
            logits, deltas = head(head.feature_refine(x, [priors]))
            if stage < len(refiners):
                priors = head.refine_bboxes(logits, deltas, [priors])[0]
        boxes, scores, labels, _ = _best(head, logits, deltas, priors, model.test_cfg.nms_pre)
        centres = boxes[:, :2].clamp(min=0).minimum(size.flip(0) - 1)
        keep = scores > threshold
        return torch.cat([centres, boxes[:, 2:]], dim=1)[keep], scores[keep], labels[keep]


class TextGraph(nn.Module):
    """Mask R-CNN with RoIAlign."""

    outputs = ("bboxes", "scores", "labels", "mask_probs")

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, size: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        x, limits = self.model.extract_feat(image), size.flip(0).repeat(2)
        boxes, scores, labels = self._classify(x, self._proposals(x, limits), limits, threshold)
        head = self.model.roi_head
        # One box more, because a runtime may not convolve an empty batch.
        padded = torch.cat([boxes, boxes.new_zeros(1, 4)])
        logits = head.mask_head(_pool(head.mask_roi_extractor, x, padded))
        return boxes, scores, labels, head.mask_probs(logits, pad(labels, (0, 1)))[:-1]

    def _proposals(self, x: Sequence[Tensor], limits: Tensor) -> Tensor:
        head, cfg = self.model.rpn_head, self.model.test_cfg.rpn
        logits, deltas = head(x)
        boxes, scores, _, levels = _best(head, logits, deltas, _anchors(head, logits), cfg.nms_pre)
        boxes = boxes.clamp(min=0).minimum(limits)
        sides = (boxes[:, 2] - boxes[:, 0]).minimum(boxes[:, 3] - boxes[:, 1])
        valid = (scores >= 0) & (sides > cfg.get("min_bbox_size", -1))
        return _suppress(boxes, scores, levels, valid, cfg)[0]

    def _classify(
        self, x: Sequence[Tensor], proposals: Tensor, limits: Tensor, threshold: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        head = self.model.roi_head.bbox_head
        logits, deltas = head(_pool(self.model.roi_head.bbox_roi_extractor, x, proposals))
        count = head.num_classes
        deltas = deltas.repeat(1, count) if head.reg_class_agnostic else deltas
        boxes = head.bbox_coder.decode(proposals.repeat(1, count).view(-1, 4), deltas.view(-1, 4))
        boxes = boxes.clamp(min=0).minimum(limits)
        scores = logits.softmax(dim=1)[:, :-1].flatten()
        labels = torch.arange(count).repeat(logits.size(0))
        return _suppress(boxes, scores, labels, scores > threshold, self.model.test_cfg.rcnn)


def _anchors(head: Any, maps: Sequence[Tensor]) -> list[Any]:
    return head.prior_generator.grid_priors([level.shape[-2:] for level in maps], device="cpu")


def _best(
    head: Any, logits: Sequence[Tensor], deltas: Sequence[Tensor], priors: Sequence[Any], count: int
) -> list[Tensor]:
    """The boxes, scores, labels and levels of each level's `count` best, or fillers scored -1."""
    classes, found = head.cls_out_channels, []
    for level, (logit, delta, prior) in enumerate(zip(logits, deltas, priors, strict=True)):
        scores = logit.permute(0, 2, 3, 1).flatten().sigmoid()
        best, index = pad(scores, (0, count), value=-1.0).topk(count)
        index = torch.where(best < 0, torch.zeros_like(index), index)
        rows = index.div(classes, rounding_mode="trunc")
        delta = delta.permute(0, 2, 3, 1).reshape(-1, head.bbox_coder.encode_size)
        boxes = head.bbox_coder.decode(get_box_tensor(prior)[rows], delta[rows])
        found.append((get_box_tensor(boxes), best, index % classes, torch.full_like(index, level)))
    return [torch.cat(column) for column in zip(*found, strict=True)]


def _suppress(
    boxes: Tensor, scores: Tensor, groups: Tensor, valid: Tensor, cfg: Any
) -> tuple[Tensor, Tensor, Tensor]:
    apart = boxes + groups[:, None] * (boxes.max() + 1)
    rows = valid.nonzero()[:, 0]
    rows = rows[
        nms(apart[rows], scores[rows], cfg.nms.iou_threshold)[
            : cfg.max_per_img if cfg.max_per_img > 0 else None
        ]
    ]
    return boxes[rows], scores[rows], groups[rows]


def _pool(extractor: Any, x: Sequence[Tensor], boxes: Tensor) -> Tensor:
    rois = pad(boxes, (1, 0))
    levels = extractor.map_roi_levels(rois, extractor.num_inputs)
    rows = [(levels == level).nonzero()[:, 0] for level in range(extractor.num_inputs)]
    pooled = [
        roi_align(features, rois[own], *layer.settings, aligned=True)
        for features, own, layer in zip(x, rows, extractor.roi_layers, strict=False)
    ]
    return torch.cat(pooled)[torch.cat(rows).argsort()]
