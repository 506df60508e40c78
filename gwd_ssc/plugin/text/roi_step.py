"""The RoI heads' share of a training step, for a whole batch at once."""

from typing import NamedTuple

import torch
from mmdet.models import StandardRoIHead
from torch import Tensor
from torch.nn.modules.utils import _pair

from gwd_ssc.ops.assignment import BACKGROUND, IGNORED
from gwd_ssc.ops.box_deltas import encode_boxes
from gwd_ssc.ops.outlines import fill_outlines
from gwd_ssc.plugin.assigner import BatchPriors
from gwd_ssc.plugin.text.batch import Texts
from gwd_ssc.plugin.text.parts import draw_as


class Examples(NamedTuple):
    """(R, 5) `rois` with the positive ones first, and the (positives,) `texts` that those show."""

    rois: Tensor
    texts: Tensor

    @property
    def positive_rois(self) -> Tensor:
        return self.rois[: len(self.texts)]


@torch.no_grad()
def draw_rois(head: StandardRoIHead, proposals: Tensor, present: Tensor, texts: Texts) -> Examples:
    """From (B, P, 4) proposals, of which those that are not `present` are padding."""
    priors = BatchPriors(proposals, present)
    matched = head.bbox_assigner.assign_batch(priors, texts.objects, texts.labels).matched
    if head.bbox_sampler.add_gt_as_proposals:
        own = texts.by_image
        proposals = torch.cat([proposals, texts.objects.boxes[own]], dim=1)
        matched = torch.cat([matched, own.where(own >= 0, IGNORED)], dim=1)
    drawn = draw_as(head.bbox_sampler, matched >= 0, matched == BACKGROUND)

    # This wait is worth it: padding would cost the heads time, and enter their batch norm.
    positives, negatives = torch.stack([drawn.positive.sum(), drawn.negative.sum()]).tolist()
    ranks = (2 * drawn.positive + drawn.negative).flatten()
    places = ranks.sort(descending=True, stable=True).indices[: positives + negatives]
    images = places // drawn.indices.shape[1]
    columns = drawn.indices.flatten()[places]
    rois = torch.cat([images[:, None].to(proposals), proposals[images, columns]], dim=1)
    return Examples(rois, matched[images[:positives], columns[:positives]])


def box_losses(
    head: StandardRoIHead, features: tuple[Tensor, ...], examples: Examples, texts: Texts
) -> dict[str, Tensor]:
    """With no examples they are zeros that stay in the graph, or other ranks would wait forever."""
    box_head, outputs = head.bbox_head, head._bbox_forward(features, examples.rois)
    positives, count = len(examples.texts), max(len(examples.rois), 1)
    own_labels = texts.labels[examples.texts]

    logits = outputs["cls_score"].float()
    labels = own_labels.new_full((len(logits),), box_head.num_classes)
    labels[:positives] = own_labels
    weights = logits.new_ones(len(logits))
    if head.train_cfg.pos_weight > 0:
        weights[:positives].fill_(head.train_cfg.pos_weight)
    loss_cls = box_head.loss_cls(logits, labels, weights, avg_factor=count)
    accuracy = (logits.argmax(dim=1) == labels).sum() * (100 / count)

    deltas = outputs["bbox_pred"][:positives].float()
    if not box_head.reg_class_agnostic:
        own_class = own_labels[:, None, None].expand(-1, 1, 4)
        deltas = deltas.unflatten(1, (-1, 4)).gather(1, own_class)[:, 0]
    coder, boxes = box_head.bbox_coder, texts.objects.boxes[examples.texts]
    targets = encode_boxes(examples.positive_rois[:, 1:], boxes, coder.means, coder.stds)
    loss_bbox = box_head.loss_bbox(deltas, targets, avg_factor=count)
    return {"loss_cls": loss_cls, "acc": accuracy, "loss_bbox": loss_bbox}


def mask_loss(
    head: StandardRoIHead, features: tuple[Tensor, ...], examples: Examples, texts: Texts
) -> Tensor:
    rois, shown = examples.positive_rois, examples.texts
    logits = head._mask_forward(features, rois)["mask_preds"]
    if not len(rois):
        return logits.sum()
    limits = texts.sizes[rois[:, 0].long()].repeat(1, 2)
    boxes = rois[:, 1:].clamp(min=0).minimum(limits)
    outlines = texts.edges[shown], texts.pieces[shown], texts.most_pieces
    targets = fill_outlines(*outlines, boxes, _pair(head.train_cfg.mask_size)).float()
    labels = torch.zeros_like(shown) if head.mask_head.class_agnostic else texts.labels[shown]
    return head.mask_head.loss_mask(logits, targets, labels)
