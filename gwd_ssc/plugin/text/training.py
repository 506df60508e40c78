"""The training step of the text detector, and of the RPN that mines for it.

Both take the whole batch at once, so that a GPU seldom waits for the host. They read their settings
from the parts that the config names. With a part that they do not know, or masks that are not
polygons, a step is MMDetection's own, which goes image by image.
"""

from typing import Any

from mmdet import models
from mmdet.models.task_modules import AnchorGenerator, DeltaXYWHBBoxCoder, RandomSampler
from mmdet.models.utils import samplelist_boxtype2tensor
from mmdet.structures import SampleList
from mmengine.registry import MODELS
from torch import Tensor

from gwd_ssc.plugin.assigner import SparseMaxIoUAssigner
from gwd_ssc.plugin.text.batch import Texts, gather_texts, has_polygons
from gwd_ssc.plugin.text.deformable import FirstLevelRPNHead
from gwd_ssc.plugin.text.parts import TextPartAssigner, TextPartSampler
from gwd_ssc.plugin.text.roi_step import box_losses, draw_rois, mask_loss
from gwd_ssc.plugin.text.rpn_step import RPNStep
from gwd_ssc.plugin.uploading import BatchPreprocessor


class _BatchTraining(models.BaseDetector):
    """Chooses between `batch_loss` and the stock step."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.takes_whole_batches = bool(self.train_cfg) and self.has_known_parts()
        given = self.data_preprocessor
        is_plain = type(given) is models.DetDataPreprocessor and not given.pad_mask
        if self.takes_whole_batches and is_plain:
            # The same settings and buffers, so configs and model files go on naming the stock one.
            given.__class__ = BatchPreprocessor

    def has_known_parts(self) -> bool:
        raise NotImplementedError

    def batch_loss(self, features: tuple[Tensor, ...], texts: Texts) -> dict[str, Tensor]:
        raise NotImplementedError

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        if self.takes_whole_batches and has_polygons(batch_data_samples):
            features = self.extract_feat(batch_inputs)
            return self.batch_loss(features, gather_texts(batch_data_samples, batch_inputs.device))
        samples = self.data_preprocessor.cast_data(batch_data_samples)
        samplelist_boxtype2tensor(samples)
        return super().loss(batch_inputs, samples)


class TextTraining(_BatchTraining, models.MaskRCNN):
    """`MaskRCNN`, with the same weights and losses."""

    @property
    def proposal_cfg(self) -> Any:
        return self.train_cfg.get("rpn_proposal", self.test_cfg.rpn)

    def has_known_parts(self) -> bool:
        return (
            self.with_rpn
            and _is_known_rpn(self.rpn_head)
            and _is_plain_nms(self.proposal_cfg)
            and _is_known_roi_head(self.roi_head)
        )

    def batch_loss(self, features: tuple[Tensor, ...], texts: Texts) -> dict[str, Tensor]:
        rpn = RPNStep(self.rpn_head, features, texts)
        matches = rpn.match()
        examples = draw_rois(self.roi_head, *rpn.proposals(self.proposal_cfg), texts)
        losses = box_losses(self.roi_head, features, examples, texts)
        losses["loss_mask"] = mask_loss(self.roi_head, features, examples, texts)
        # Last, so that the host queues these small steps while a GPU is busy with the heads.
        return {**rpn.losses(matches), **losses}


@MODELS.register_module()
class TextRPN(_BatchTraining, models.RPN):
    """`RPN`, with the same weights and losses."""

    def has_known_parts(self) -> bool:
        return _is_known_rpn(self.bbox_head)

    def batch_loss(self, features: tuple[Tensor, ...], texts: Texts) -> dict[str, Tensor]:
        rpn = RPNStep(self.bbox_head, features, texts)
        return rpn.losses(rpn.match())


def _is_known_rpn(head: Any) -> bool:
    return (
        type(head) in (models.RPNHead, FirstLevelRPNHead)
        and type(head.prior_generator) is AnchorGenerator
        and type(head.assigner) in (SparseMaxIoUAssigner, TextPartAssigner)
        and type(head.sampler) in (RandomSampler, TextPartSampler)
        and not head.sampler.add_gt_as_proposals
        and head.use_sigmoid_cls
        and _has_known_losses(head)
    )


def _is_plain_nms(cfg: Any) -> bool:
    nms = {"type": "nms", **(cfg.nms or {})}
    return nms.keys() == {"type", "iou_threshold"} and nms["type"] == "nms" and cfg.max_per_img > 0


def _is_known_roi_head(head: Any) -> bool:
    """A subclass may predict in its own way, as `TextRoIHead` does, if it trains as stock."""
    return (
        _keeps(head, models.StandardRoIHead, "loss", "bbox_loss", "mask_loss")
        and head.with_mask
        and not head.share_roi_extractor
        and type(head.bbox_assigner) is SparseMaxIoUAssigner
        and type(head.bbox_sampler) is RandomSampler
        and _keeps(head.bbox_head, models.BBoxHead, "loss_and_target", "get_targets", "loss")
        and _has_known_losses(head.bbox_head)
        and type(head.mask_head) is models.FCNMaskHead
    )


def _has_known_losses(head: Any) -> bool:
    return (
        type(head.loss_cls) is models.CrossEntropyLoss
        and type(head.loss_bbox) in (models.SmoothL1Loss, models.L1Loss)
        and not head.reg_decoded_bbox
        and type(head.bbox_coder) is DeltaXYWHBBoxCoder
        and not head.bbox_coder.add_ctr_clamp
    )


def _keeps(part: object, base: type, *methods: str) -> bool:
    return all(getattr(type(part), name, None) is getattr(base, name) for name in methods)
