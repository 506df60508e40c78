"""The stock heads, with their loss taken once a batch and their boxes for the positives alone."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.models import L1Loss, RetinaHead, SmoothL1Loss
from mmdet.models.losses import weight_reduce_loss
from mmdet.models.task_modules import PseudoSampler
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from mmrotate.models import R3Head, R3RefineHead
from mmrotate.models.task_modules import DeltaXYWHTRBBoxCoder
from mmrotate.structures import RotatedBoxes
from torch import Tensor

from gwd_ssc.ops.assignment import IGNORED, Assignment
from gwd_ssc.ops.head_outputs import by_anchor
from gwd_ssc.ops.waiting import is_compiling, rows_covering
from gwd_ssc.plugin.assigner import BatchAssigner, BatchPriors
from gwd_ssc.plugin.oriented.grid import HeadGrid, Sizes
from gwd_ssc.plugin.oriented.loss import GWDLoss, UndecodedBoxesError
from gwd_ssc.plugin.oriented.other_assigners import assign_each_image
from gwd_ssc.plugin.oriented.truth import BatchTruth, gather_truth
from gwd_ssc.plugin.uploading import upload


class Outputs(NamedTuple):
    """What a head predicts for each of its N anchors."""

    sizes: Sizes
    logits: Tensor  # (B, N, classes)
    deltas: Tensor  # (B, N, 5)
    rois: Tensor | None  # (B, N, 5): the anchors of a refinement stage.


class Targets(NamedTuple):
    """The first three are for all B × N anchors, and the next four for the P `rows` among them.

    The rows hold every positive. On a GPU they hold other anchors too, with no weight.
    """

    labels: Tensor
    label_weights: Tensor
    quality: Tensor
    rows: Tensor
    anchors: Tensor
    boxes: Tensor  # Or their deltas, without `reg_decoded_bbox`.
    box_weights: Tensor
    divisor: Tensor  # Of both losses.


class BatchHead(RetinaHead):
    """The stock loss builds five-column targets for every anchor and decodes them all, by level.

    Here no step depends on a value from the device, but for one in `assign_batch_by_iou`.
    """

    _grid: HeadGrid | None = None
    _uploaded_coder: Any = None

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        batch_gt_instances: Sequence[InstanceData],
        batch_img_metas: Sequence[dict[str, Any]],
        batch_gt_instances_ignore: Sequence[InstanceData | None] | None = None,
        rois: Sequence[Sequence[Tensor]] | None = None,
    ) -> dict[str, Tensor]:
        """For stock detectors. `rois` are a refinement stage's anchors, by image and level."""
        device = cls_scores[0].device
        truth = gather_truth(batch_gt_instances, batch_gt_instances_ignore, batch_img_metas, device)
        stacked = None if rois is None else torch.stack([torch.cat(list(own)) for own in rois])
        outputs = self.by_anchor(cls_scores, bbox_preds, stacked)
        return self.losses(outputs, self.targets(outputs, truth))

    def by_anchor(
        self, cls_scores: Sequence[Tensor], bbox_preds: Sequence[Tensor], rois: Tensor | None = None
    ) -> Outputs:
        sizes = [tuple(level.shape[-2:]) for level in cls_scores]
        logits = by_anchor(cls_scores, self.cls_out_channels)
        return Outputs(sizes, logits, by_anchor(bbox_preds, 5), rois)

    @torch.no_grad()
    def targets(self, outputs: Outputs, truth: BatchTruth) -> Targets:
        self._check_settings()
        anchors = self._anchors(outputs)
        assignment = self._assign(anchors, outputs, truth)
        matched, quality = assignment.matched.flatten(), assignment.overlaps.flatten()
        is_positive = matched >= 0

        rows = rows_covering(is_positive, assignment.most_positives)
        taken, owners = is_positive[rows], matched[rows].clamp(min=0)
        labels = torch.full_like(matched, self.num_classes)
        labels[rows] = truth.labels[owners].where(taken, self.num_classes)
        priors = anchors.flatten(0, 1)[rows % anchors.shape[:2].numel()]
        boxes = truth.objects.boxes[owners].where(taken[:, None], priors)
        if not self.reg_decoded_bbox:
            boxes = self._coder(boxes).encode(RotatedBoxes(priors), RotatedBoxes(boxes))

        if self._follows_predictions:
            weights = quality[rows] * taken
            divisor = weights.sum().clamp(min=1)
        else:
            weights = taken.float()
            by_image = is_positive.view_as(assignment.matched).sum(dim=1)
            divisor = by_image.clamp(min=1).sum().float()
        counted = (matched != IGNORED).float()
        return Targets(labels, counted, quality, rows, priors, boxes, weights, divisor)

    def losses(self, outputs: Outputs, targets: Targets) -> dict[str, Tensor]:
        wanted = (targets.labels, targets.quality) if self._follows_predictions else targets.labels
        logits = outputs.logits.flatten(0, 1)
        loss_cls = self.loss_cls(logits, wanted, targets.label_weights, avg_factor=targets.divisor)

        deltas = outputs.deltas.flatten(0, 1).index_select(0, targets.rows)
        # No weight would hide an infinity.
        predicted = deltas.where(targets.box_weights[:, None] != 0, 0)
        if self.reg_decoded_bbox:
            predicted = self._decode(targets.anchors, predicted)
        return {"loss_cls": loss_cls, "loss_bbox": self._box_loss(predicted, targets)}

    @torch.no_grad()
    def best_boxes(self, outputs: Outputs) -> Tensor:
        """(B, cells, 5): the box of each cell's most confident anchor, for the next stage."""
        per_cell = self.num_base_priors
        scores = outputs.logits.amax(dim=2).unflatten(1, (-1, per_cell))
        best = scores.argmax(dim=2)[:, :, None, None].expand(-1, -1, 1, 5)
        anchors = self._anchors(outputs).expand_as(outputs.deltas)
        anchors = anchors.unflatten(1, (-1, per_cell)).gather(2, best)
        deltas = outputs.deltas.unflatten(1, (-1, per_cell)).gather(2, best)
        return self._decode(anchors.view(-1, 5), deltas.view(-1, 5)).view(len(best), -1, 5)

    @property
    def _follows_predictions(self) -> bool:
        return getattr(self.assigner, "follows_predictions", False)

    def _check_settings(self) -> None:
        has_border = self.train_cfg["allowed_border"] >= 0
        has_weight = self.train_cfg["pos_weight"] > 0
        if has_border or has_weight or not isinstance(self.sampler, PseudoSampler):
            raise ValueError("a sampler, allowed_border and pos_weight need the stock head")
        if isinstance(self.loss_bbox, GWDLoss) and not self.reg_decoded_bbox:
            raise UndecodedBoxesError

    def _grid_of(self, outputs: Outputs) -> HeadGrid:
        """It is kept, since most batches have the size of the last."""
        sizes, device = outputs.sizes, outputs.logits.device
        if self._grid is None or (self._grid.sizes, self._grid.device) != (sizes, device):
            self._grid = HeadGrid(self.prior_generator, sizes, device)
        return self._grid

    def _anchors(self, outputs: Outputs) -> Tensor:
        """(B, N, 5), or (1, N, 5) if the images share them."""
        return self._grid_of(outputs).anchors[None] if outputs.rois is None else outputs.rois

    def _assign(self, anchors: Tensor, outputs: Outputs, truth: BatchTruth) -> Assignment:
        grid = self._grid_of(outputs)
        valid = None if truth.pad_shapes is None else grid.within(truth.pad_shapes)
        labels = truth.labels[: truth.objects.first_ignored]
        if self._follows_predictions:
            deltas = outputs.deltas
            boxes = self._decode(anchors.expand_as(deltas).flatten(0, 1), deltas.flatten(0, 1))
            priors = BatchPriors(anchors, valid, boxes=boxes.view_as(deltas), logits=outputs.logits)
        else:
            priors = BatchPriors(anchors, valid, grid.blocks)
        if isinstance(self.assigner, BatchAssigner):
            return self.assigner.assign_batch(priors, truth.objects, labels)
        return assign_each_image(self.assigner, priors, truth.objects, labels)

    def _decode(self, anchors: Tensor, deltas: Tensor) -> Tensor:
        priors = RotatedBoxes(anchors, clone=False)
        return get_box_tensor(self._coder(deltas).decode(priors, deltas))

    def _coder(self, like: Tensor) -> Any:
        """The stock coder uploads its means and deviations, and waits, in every call."""
        coder = self.bbox_coder
        if is_compiling() or not like.is_cuda or not isinstance(coder, DeltaXYWHTRBBoxCoder):
            return coder
        if self._uploaded_coder is None or self._uploaded_coder.means.device != like.device:
            self._uploaded_coder = copy.copy(coder)
            moments = upload(torch.tensor([coder.means, coder.stds]), like.device)
            self._uploaded_coder.means, self._uploaded_coder.stds = moments
            warnings.filterwarnings("ignore", "To copy construct", module=type(coder).__module__)
        return self._uploaded_coder

    def _box_loss(self, predicted: Tensor, targets: Targets) -> Tensor:
        loss, weights = self.loss_bbox, targets.box_weights
        # Given the weights, each of these would ask the device which of them are zero.
        if type(loss) is GWDLoss:
            weighted = loss.of_each_box(predicted, targets.boxes) * weights
        elif type(loss) in (L1Loss, SmoothL1Loss):
            weighted = loss(predicted, targets.boxes, reduction_override="none") * weights[:, None]
        else:
            wide = weights[:, None].expand(-1, 5)
            return loss(predicted, targets.boxes, wide, avg_factor=targets.divisor)
        return weight_reduce_loss(weighted, None, loss.reduction, targets.divisor)


@MODELS.register_module()
class SparseRetinaHead(BatchHead):
    """`RetinaHead` for rotated boxes, with the same arguments, weights and loss."""


@MODELS.register_module()
class SparseR3Head(BatchHead, R3Head):
    """`R3Head`, with the same arguments, weights and loss."""


@MODELS.register_module()
class SparseR3RefineHead(BatchHead, R3RefineHead):
    """`R3RefineHead`, with the same arguments, weights and loss."""
