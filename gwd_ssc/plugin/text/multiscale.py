"""Mask R-CNN, tested at several scales."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import MaskRCNN
from mmdet.structures import DetDataSample, SampleList
from mmengine import ConfigDict
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.ops.voting import voted_scores
from gwd_ssc.plugin.multiscale import MultiScale, Scale
from gwd_ssc.sada.pyramid import scale_factor

_LEAST_VOTE = 0.3


@MODELS.register_module()
class MultiScaleMaskRCNN(MultiScale, MaskRCNN):
    """`MaskRCNN` with a `TextRoIHead` and `test_scales`. The test pipeline needs no `Resize`.

    Args:
        vote_edges: with these, the scales vote on each text, and τc applies to the outcome. See
            `gwd_ssc.ops.voting.voted_scores`.
    """

    def __init__(self, vote_edges: Sequence[float] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vote_edges = vote_edges

    @property
    def least_score(self) -> float:
        votes = self.vote_edges and self.test_scales
        return min(super().least_score, _LEAST_VOTE) if votes else super().least_score

    def propose(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        x, metas = self.extract_feat(batch), [sample.metainfo for sample in samples]
        proposals = self.rpn_head.predict(x, samples, rescale=False)
        cfg = ConfigDict(self.test_cfg.rcnn, score_thr=self.least_score)
        boxes = self.roi_head.predict_bbox(x, metas, proposals, cfg)
        return self.roi_head.add_masks(x, boxes)

    def scale_boxes(self, boxes: Tensor, x: float, y: float) -> Tensor:
        return boxes * boxes.new_tensor([x, y, x, y])

    def gather(
        self, found: Sequence[InstanceData], scales: Sequence[Scale], sample: DetDataSample
    ) -> InstanceData:
        every = super().gather(found, scales, sample)
        if not self.vote_edges:
            return every
        found_at = torch.cat([torch.full_like(one.labels, k) for k, one in enumerate(found)])
        factors = [scale_factor(sample.ori_shape[::-1], scale) for scale in scales]
        # A text's candidates tie in the vote, and NMS keeps the first: let it be the surest.
        order = every.scores.argsort(descending=True)
        every, found_at = every[order], found_at[order]
        every.scores = voted_scores(
            every.bboxes, every.scores, every.labels, found_at, factors, self.vote_edges
        )
        return every[every.scores > self.test_cfg.rcnn.score_thr]

    def suppress(self, candidates: InstanceData, sample: DetDataSample) -> InstanceData:
        return self.roi_head.suppress(candidates, sample.ori_shape)
