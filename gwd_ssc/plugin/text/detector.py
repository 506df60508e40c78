"""Mask R-CNN, tested at several scales."""

from mmdet.structures import DetDataSample, SampleList
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.plugin.multiscale import MultiScale
from gwd_ssc.plugin.text.proposals import propose_texts
from gwd_ssc.plugin.text.training import TextTraining


@MODELS.register_module()
class MultiScaleMaskRCNN(MultiScale, TextTraining):
    """`MaskRCNN` with a `TextRoIHead` and `test_scales`. The test pipeline needs no `Resize`."""

    def propose(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        return propose_texts(self, batch, samples)

    def suppress(self, candidates: InstanceData, sample: DetDataSample) -> InstanceData:
        return self.roi_head.suppress(candidates, sample.ori_shape)
