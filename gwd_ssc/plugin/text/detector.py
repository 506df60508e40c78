"""Mask R-CNN, tested at several scales."""

from mmdet.structures import DetDataSample, SampleList
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.plugin.multiscale import MultiScale
from gwd_ssc.plugin.text.training import TextTraining


@MODELS.register_module()
class MultiScaleMaskRCNN(MultiScale, TextTraining):
    """`MaskRCNN` with a `TextRoIHead` and `test_scales`. The test pipeline needs no `Resize`."""

    def propose(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        x, metas = self.extract_feat(batch), [sample.metainfo for sample in samples]
        proposals = self.rpn_head.predict(x, samples, rescale=False)
        boxes = self.roi_head.predict_bbox(x, metas, proposals, self.test_cfg.rcnn)
        return self.roi_head.add_masks(x, boxes)

    def scale_boxes(self, boxes: Tensor, x: float, y: float) -> Tensor:
        return boxes * boxes.new_tensor([x, y, x, y])

    def suppress(self, candidates: InstanceData, sample: DetDataSample) -> InstanceData:
        return self.roi_head.suppress(candidates, sample.ori_shape)
