"""The RPN's share of a training step: its losses and its proposals, for a whole batch at once."""

from typing import Any, NamedTuple

import numpy as np
import torch
from mmdet.models import RPNHead
from torch import Tensor

from gwd_ssc.ops.anchor_blocks import grid_blocks
from gwd_ssc.ops.anchor_grid import AnchorGrid, anchors_of_strips
from gwd_ssc.ops.assignment import BACKGROUND
from gwd_ssc.ops.box_deltas import decode_boxes, encode_boxes
from gwd_ssc.ops.head_outputs import by_anchor
from gwd_ssc.ops.proposal_nms import best_proposals
from gwd_ssc.plugin.assigner import BatchPriors
from gwd_ssc.plugin.text.batch import Texts
from gwd_ssc.plugin.text.parts import draw_as
from gwd_ssc.plugin.uploading import upload
from gwd_ssc.sada.parts import cut_parts, fits_part

_NO_PARTS = np.inf, np.inf  # Thresholds that nothing passes.


class _Parts(NamedTuple):
    boxes: Tensor  # (K, 4)
    of_anchors: Tensor  # (B, A): the row of `boxes` that is an anchor's target, or -1.
    on_text: Tensor  # (B, A): whether it fits a part of any text, counted or ignored.


class Matches(NamedTuple):
    matched: Tensor  # (B, A): a text, BACKGROUND or IGNORED.
    parts: _Parts
    valid: Tensor  # (B, A)


class RPNStep:
    """Runs `head` on a batch's feature maps, and holds its outputs in the order of the anchors."""

    def __init__(self, head: RPNHead, features: tuple[Tensor, ...], texts: Texts) -> None:
        self.head, self.texts = head, texts
        logit_maps, delta_maps = head(features)
        self.logits = by_anchor(logit_maps, 1)[..., 0].float()
        self.deltas = by_anchor(delta_maps, 4).float()
        self.device = self.logits.device

        shapes = torch.stack(head.prior_generator.base_anchors)
        sizes = [(level.shape[2], level.shape[3]) for level in logit_maps]
        self.grid = AnchorGrid(shapes.numpy(), head.prior_generator.strides, sizes)
        self.anchors, self.cell_corners = self.grid.lay_out(upload(shapes, self.device))

    def match(self) -> Matches:
        parts, valid = self._parts(), self._valid_anchors()
        blocks = grid_blocks(self.grid.sizes, self.head.num_base_priors, self.device)
        priors = BatchPriors(self.anchors[None], valid, blocks)
        found = self.head.assigner.assign_batch(priors, self.texts.objects, self.texts.labels)
        return Matches(found.matched, parts, valid)

    def losses(self, matches: Matches) -> dict[str, Tensor]:
        head, (matched, parts, valid) = self.head, matches
        # A part that is not needed is still text, so it must not be drawn as a negative.
        background = (matched == BACKGROUND) & ~parts.on_text
        spare = (parts.of_anchors >= 0) & valid
        drawn = draw_as(head.sampler, matched >= 0, background, spare)
        positives, negatives = drawn.positive.sum(dim=1), drawn.negative.sum(dim=1)
        count = (positives.clamp(min=1) + negatives.clamp(min=1)).sum()  # As MMDetection counts.

        logits = self.logits.gather(1, drawn.indices)
        pos_weight = head.train_cfg["pos_weight"]
        weights = drawn.positive * (pos_weight if pos_weight > 0 else 1.0) + drawn.negative
        loss_cls = head.loss_cls(logits, drawn.positive.float(), weights, avg_factor=count)

        # The others are zeroed, not weighted: MMDetection's losses wait to look at their weights.
        regressed = drawn.positive[..., None]
        deltas = self._deltas_of(drawn.indices).where(regressed, 0)
        targets = self._targets_of(drawn.indices, matches).where(regressed, 0)
        loss_bbox = head.loss_bbox(deltas, targets, avg_factor=count)
        return {"loss_rpn_cls": loss_cls, "loss_rpn_bbox": loss_bbox}

    @torch.no_grad()
    def proposals(self, cfg: Any) -> tuple[Tensor, Tensor]:
        """(B, P, 4) boxes, and which of them are not mere padding."""
        best, levels, first = [], [], 0
        limit = cfg.get("nms_pre", -1)
        for level, logits in enumerate(self.logits.split(self.grid.counts, dim=1)):
            count = min(limit, logits.shape[1]) if limit > 0 else logits.shape[1]
            best.append(first + logits.topk(count, dim=1, sorted=False).indices)
            levels.append(torch.full((count,), level, device=self.device))
            first += logits.shape[1]
        indices = torch.cat(best, dim=1)

        coder = self.head.bbox_coder
        anchors, deltas = self.anchors[indices], self._deltas_of(indices)
        boxes = decode_boxes(anchors, deltas, coder.means, coder.stds)
        if coder.clip_border:
            boxes = boxes.clamp(min=0).minimum(self.texts.sizes.repeat(1, 2)[:, None])
        short_sides = (boxes[..., 2:] - boxes[..., :2]).amin(dim=2)
        large_enough = short_sides > cfg.get("min_bbox_size", -1)
        scores = self.logits.gather(1, indices).where(large_enough, -torch.inf)
        threshold = cfg.nms.iou_threshold
        return best_proposals(boxes, scores, torch.cat(levels), threshold, cfg.max_per_img)

    def _deltas_of(self, indices: Tensor) -> Tensor:
        return self.deltas.gather(1, indices[..., None].expand(-1, -1, 4))

    def _targets_of(self, indices: Tensor, matches: Matches) -> Tensor:
        """The deltas to each anchor's text or, failing that, to its part."""
        whole_boxes, coder = self.texts.objects.boxes, self.head.bbox_coder
        text = matches.matched.gather(1, indices)
        part = matches.parts.of_anchors.gather(1, indices)
        rows = text.where(text >= 0, len(whole_boxes) + part)
        boxes = torch.cat([whole_boxes, matches.parts.boxes])[rows]
        return encode_boxes(self.anchors[indices], boxes, coder.means, coder.stds)

    def _valid_anchors(self) -> Tensor:
        """(B, A): not in the padding up to a larger image, and within `allowed_border`."""
        x, y = self.cell_corners.T.contiguous()
        valid = (x < self.texts.padded_sizes[:, :1]) & (y < self.texts.padded_sizes[:, 1:])
        border = self.head.train_cfg["allowed_border"]
        if border >= 0:
            valid &= (self.anchors[:, :2] >= -border).all(dim=1)
            valid &= (self.anchors[:, 2:] < self.texts.sizes[:, None] + border).all(dim=2)
        return valid

    def _parts(self) -> _Parts:
        """The sampler's thresholds are for the texts that count, the assigner's for the others."""
        texts, objects = self.texts, self.texts.objects
        thresholds = np.empty((len(texts.bounds), 2), np.float32)
        thresholds[: objects.first_ignored] = getattr(self.head.sampler, "thresholds", _NO_PARTS)
        thresholds[objects.first_ignored :] = getattr(self.head.assigner, "thresholds", _NO_PARTS)
        # A part lies within its text's box, so the box must cover enough of the anchor.
        host_strips = self.grid.strips(texts.bounds, shares=0.999 * thresholds[:, 0])
        strips = upload(torch.from_numpy(host_strips), self.device)
        limits = upload(torch.from_numpy(thresholds), self.device)

        owners, first_anchors = strips[:2]
        boxes, shares = cut_parts(self.anchors[first_anchors], texts.edges, owners)
        strip, anchor = anchors_of_strips(strips, total=int(host_strips[3].sum()))
        text = owners[strip]
        fits = fits_part(self.anchors[anchor], boxes[strip], shares[strip], *limits[text].T)

        slots = objects.images[text] * len(self.anchors) + anchor
        is_target = fits & (text < objects.first_ignored)
        targets = self._greatest(strip.where(is_target, -1), slots)
        on_text = self._greatest(strip.where(fits, -1), slots) >= 0
        return _Parts(boxes, targets, on_text)

    def _greatest(self, values: Tensor, slots: Tensor) -> Tensor:
        """(B, A): the greatest of the values in each slot (image × A + anchor), or -1."""
        greatest = values.new_full((self.logits.numel(),), -1)
        return greatest.scatter_reduce_(0, slots, values, "amax").view_as(self.logits)
