"""Testing at several scales."""

from collections.abc import Sequence
from typing import Any

from mmdet.models import BaseDetector, MaskRCNN
from mmdet.structures import DetDataSample, SampleList
from mmengine.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import interpolate, pad

from gwd_ssc.sada.pyramid import scale_factor, scaled_size


def rescaled(
    model: BaseDetector, image: Tensor, sample: DetDataSample, scale: Sequence[float]
) -> tuple[Tensor, DetDataSample]:
    """One preprocessed (C, H, W) image as a batch at another scale, with the sample to match."""
    height, width = sample.img_shape
    new_width, new_height = scaled_size((width, height), scale_factor((width, height), scale))
    batch = interpolate(image[None, :, :height, :width], (new_height, new_width), mode="bilinear")
    divisor = model.data_preprocessor.pad_size_divisor
    batch = pad(batch, (0, -new_width % divisor, 0, -new_height % divisor))
    factors = new_width / sample.ori_shape[1], new_height / sample.ori_shape[0]
    meta = {"img_shape": (new_height, new_width), "scale_factor": factors}
    return batch, DetDataSample(metainfo=meta)


@MODELS.register_module()
class MultiScaleMaskRCNN(MaskRCNN):
    """`MaskRCNN` with a `TextRoIHead`, which gathers every scale's candidates and suppresses once.

    Args:
        test_scales: (short side, long side) limits. The test pipeline needs no `Resize`.
    """

    def __init__(self, test_scales: Sequence[Sequence[float]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.test_scales = test_scales

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        """Detections are always in the original image's pixels."""
        for image, sample in zip(batch_inputs, batch_data_samples, strict=True):
            gathered = [self.candidates(image, sample, scale) for scale in self.test_scales]
            sample.pred_instances = self.roi_head.postprocessor(InstanceData.cat(gathered))
        return batch_data_samples

    def candidates(
        self, image: Tensor, sample: DetDataSample, scale: Sequence[float]
    ) -> InstanceData:
        batch, scaled = rescaled(self, image, sample, scale)
        x, metas = self.extract_feat(batch), [scaled.metainfo]
        proposals = self.rpn_head.predict(x, [scaled], rescale=False)
        boxes = self.roi_head.predict_bbox(x, metas, proposals, self.test_cfg.rcnn)
        return self.roi_head.add_masks(x, metas, boxes, rescale=True)[0]
