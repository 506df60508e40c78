"""Each detector's candidates for one image, written so that a trace of it suits any image.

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

from gwd_ssc.ops.head_outputs import by_anchor
from gwd_ssc.ops.selection import clip_centres, clip_corners, top_mask, with_filler
from gwd_ssc.plugin.text.proposals import select_proposals


class OrientedGraph(nn.Module):
    """RetinaNet or R3Det. Gives boxes, scores and labels."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, size: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        head, logits, deltas, priors = self._last_stage(image)
        level_scores = [by_anchor([level], head.cls_out_channels)[0].sigmoid() for level in logits]
        if self.network.nms_pre:
            level_scores = [_only_best(scores, self.network.nms_pre) for scores in level_scores]
        scores = torch.cat(level_scores)
        chosen = with_filler((scores > threshold).nonzero())
        rows, labels = chosen[:, 0], chosen[:, 1]
        all_deltas = by_anchor(deltas, 5)[0]
        all_priors = torch.cat([get_box_tensor(level) for level in priors])
        boxes = get_box_tensor(head.bbox_coder.decode(all_priors[rows], all_deltas[rows]))
        outputs = clip_centres(boxes, size), scores[rows, labels], labels
        return tuple(output[:-1] for output in outputs)

    def _last_stage(self, image: Tensor) -> tuple[Any, Any, Any, Any]:
        """The last head, and by level its logits, its deltas and the boxes that they move."""
        features = self.network.extract_feat(image)
        refiners = getattr(self.network, "bbox_head_refine", [])
        head = self.network.bbox_head_init if refiners else self.network.bbox_head
        logits, deltas = head(features)
        if not refiners:
            sizes = [level.shape[-2:] for level in logits]
            return head, logits, deltas, head.prior_generator.grid_priors(sizes, device="cpu")
        (priors,) = head.filter_bboxes(logits, deltas)
        for stage, head in enumerate(refiners, 1):
            logits, deltas = head(head.feature_refine(features, [priors]))
            if stage < len(refiners):
                (priors,) = head.refine_bboxes(logits, deltas, [priors])
        return head, logits, deltas, priors


class TextGraph(nn.Module):
    """Mask R-CNN with RoIAlign. Gives boxes, scores, labels and mask probabilities."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, size: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        rpn, roi_head = self.network.rpn_head, self.network.roi_head
        features = self.network.extract_feat(image)
        logits, deltas = rpn(features)
        own_logits, own_deltas = [level[0] for level in logits], [level[0] for level in deltas]
        proposals = select_proposals(rpn, own_logits, own_deltas, size, self.network.test_cfg.rpn)
        boxes, scores, labels = self._classify(features, proposals, size, threshold)
        pooled = _pool(roi_head.mask_roi_extractor, features, with_filler(boxes))
        mask_probs = roi_head.mask_probs(roi_head.mask_head(pooled), with_filler(labels))
        return boxes, scores, labels, mask_probs[:-1]

    def _classify(
        self, features: Sequence[Tensor], proposals: Tensor, size: Tensor, threshold: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        head, cfg = self.network.roi_head.bbox_head, self.network.test_cfg.rcnn
        proposals = with_filler(proposals)
        logits, deltas = head(_pool(self.network.roi_head.bbox_roi_extractor, features, proposals))
        deltas = deltas.repeat(1, head.num_classes) if head.reg_class_agnostic else deltas
        class_boxes = head.bbox_coder.decode(proposals, deltas).unflatten(1, (head.num_classes, 4))
        class_scores = logits.softmax(dim=1)[:-1, :-1]
        chosen = (class_scores > threshold).nonzero()
        rows, labels = chosen[:, 0], chosen[:, 1]
        boxes, scores = clip_corners(class_boxes[rows, labels], size), class_scores[rows, labels]
        classes_apart = boxes + labels[:, None] * (size.sum() + 1)
        kept = nms(classes_apart, scores, cfg.nms.iou_threshold)
        if cfg.max_per_img != -1:
            kept = kept[top_mask(scores[kept], cfg.max_per_img)]
        return boxes[kept], scores[kept], labels[kept]


def _only_best(scores: Tensor, count: int) -> Tensor:
    """With -1 in the place of all but the `count` highest."""
    is_best = top_mask(scores.flatten(), count).view_as(scores)
    return torch.where(is_best, scores, -1.0)


def _pool(extractor: Any, features: Sequence[Tensor], boxes: Tensor) -> Tensor:
    """Each box's features, from the level that suits its size."""
    rois = pad(boxes, (1, 0))
    levels = extractor.map_roi_levels(rois, extractor.num_inputs)
    level_rows = [(levels == level).nonzero()[:, 0] for level in range(extractor.num_inputs)]
    level_pooled = [
        roi_align(level, rois[rows], *layer.settings, aligned=True)
        for level, rows, layer in zip(features, level_rows, extractor.roi_layers, strict=False)
    ]
    all_rows = torch.cat(level_rows)
    positions = torch.zeros_like(levels).scatter(0, all_rows, torch.arange(all_rows.shape[0]))
    return torch.cat(level_pooled)[positions]
