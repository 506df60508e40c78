"""The stock heads, with their loss taken once a batch and their boxes for the positives alone."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import RetinaHead
from mmdet.models.task_modules import PseudoSampler
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from mmrotate.models import R3Head, R3RefineHead
from mmrotate.structures import RotatedBoxes
from torch import Tensor


def _by_anchor(levels: Sequence[Tensor], width: int) -> Tensor:
    """(B, anchors a cell × width, H, W) maps as (B, anchors, width)."""
    return torch.cat([x.permute(0, 2, 3, 1).reshape(len(x), -1, width) for x in levels], dim=1)


class _SparseLoss(RetinaHead):
    """The stock loss builds five-column targets for every anchor and decodes them all, by level."""

    _grid: tuple[Any, Tensor] | None = None

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        batch_gt_instances: Sequence[InstanceData],
        batch_img_metas: Sequence[dict[str, Any]],
        batch_gt_instances_ignore: Sequence[InstanceData | None] | None = None,
        rois: Sequence[Sequence[Tensor]] | None = None,
    ) -> dict[str, Tensor]:
        """`rois` are a refinement stage's anchors, by image and level."""
        settings = self.train_cfg["allowed_border"], self.train_cfg["pos_weight"]
        if settings[0] >= 0 or settings[1] > 0 or not isinstance(self.sampler, PseudoSampler):
            raise ValueError("a sampler, allowed_border and pos_weight need the stock head")
        logits, deltas = _by_anchor(cls_scores, self.cls_out_channels), _by_anchor(bbox_preds, 5)
        if rois is None:
            anchors = self._anchors(cls_scores).expand_as(deltas)
        else:
            anchors = torch.cat([level for image in rois for level in image]).view_as(deltas)
        ignored = batch_gt_instances_ignore or [None] * len(logits)
        images = anchors, logits.detach(), deltas.detach(), batch_gt_instances, ignored
        inside = (self._inside(cls_scores, meta) for meta in batch_img_metas)
        matched, quality = map(torch.stack, zip(*map(self._assign, inside, *images), strict=True))

        image, anchor = (matched > 0).nonzero(as_tuple=True)
        firsts = torch.tensor([0, *map(len, batch_gt_instances)]).cumsum(0).to(image.device)
        objects = firsts[image] + matched[image, anchor] - 1
        boxes = torch.cat([get_box_tensor(one.bboxes) for one in batch_gt_instances])[objects]
        labels = torch.full_like(matched, self.num_classes)
        labels[image, anchor] = torch.cat([one.labels for one in batch_gt_instances])[objects]
        target: Tensor | tuple[Tensor, Tensor]
        if self._follows_predictions:
            target, weights = (labels.flatten(), quality.flatten()), quality[image, anchor]
            count = weights.sum().clamp(min=1)
        else:
            target, weights = labels.flatten(), boxes.new_ones(len(boxes))
            count = (matched > 0).sum(dim=1).clamp(min=1).sum()
        counted = (matched >= 0).flatten().float()
        loss_cls = self.loss_cls(logits.flatten(0, 1), target, counted, avg_factor=count)

        priors, pred = RotatedBoxes(anchors[image, anchor]), deltas[image, anchor]
        if self.reg_decoded_bbox:
            pred = get_box_tensor(self.bbox_coder.decode(priors, pred))
        else:
            boxes = self.bbox_coder.encode(priors, RotatedBoxes(boxes))
        loss_bbox = self.loss_bbox(pred, boxes, weights[:, None].expand(-1, 5), avg_factor=count)
        return {"loss_cls": loss_cls, "loss_bbox": loss_bbox}

    @property
    def _follows_predictions(self) -> bool:
        return getattr(self.assigner, "follows_predictions", False)

    def _anchors(self, levels: Sequence[Tensor]) -> Tensor:
        """Those of all levels. They are kept, since most batches have the size of the last."""
        key = [level.shape[-2:] for level in levels], levels[0].device
        if self._grid is None or self._grid[0] != key:
            grids = self.prior_generator.grid_priors(key[0], device=key[1])
            self._grid = key, torch.cat([get_box_tensor(grid) for grid in grids])
        return self._grid[1]

    def _inside(self, levels: Sequence[Tensor], meta: dict[str, Any]) -> Tensor | slice:
        """The anchors of one image that are not on the batch's padding."""
        if tuple(meta["pad_shape"][:2]) == tuple(meta["batch_input_shape"]):
            return slice(None)
        sizes = [level.shape[-2:] for level in levels]
        flags = self.prior_generator.valid_flags(sizes, meta["pad_shape"], levels[0].device)
        return torch.cat(flags).nonzero()[:, 0]

    def _assign(
        self,
        inside: Tensor | slice,
        anchors: Tensor,
        logits: Tensor,
        deltas: Tensor,
        objects: InstanceData,
        ignored: InstanceData | None,
    ) -> tuple[Tensor, Tensor]:
        """Each anchor's object from 1 (0 is background and −1 ignored), and its IoU with it."""
        priors = RotatedBoxes(anchors[inside], clone=False)
        found = InstanceData(priors=priors)
        if self._follows_predictions:
            found.bboxes = get_box_tensor(self.bbox_coder.decode(priors, deltas[inside]))
            found.scores = logits[inside]
        result = self.assigner.assign(found, objects, ignored)
        matched, quality = (
            result.gt_inds.new_full((len(anchors),), -1),
            anchors.new_zeros(len(anchors)),
        )
        matched[inside], quality[inside] = result.gt_inds, result.max_overlaps
        return matched, quality


@MODELS.register_module()
class SparseRetinaHead(_SparseLoss):
    """`RetinaHead` for rotated boxes, with the same arguments, weights and loss."""


@MODELS.register_module()
class SparseR3Head(_SparseLoss, R3Head):
    """`R3Head`, with the same arguments, weights and loss."""


@MODELS.register_module()
class SparseR3RefineHead(_SparseLoss, R3RefineHead):
    """`R3RefineHead`, with the same arguments, weights and loss."""
