"""Testing at several scales: gather every scale's candidates, and suppress once."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import BaseDetector
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import get_box_tensor
from mmengine.model import stack_batch
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import interpolate, pad

from gwd_ssc.geometry.boxes import rescale_boxes
from gwd_ssc.geometry.scales import Scale, Size, check_scales, scale_factor, scaled_size
from gwd_ssc.inference.backend import Candidates


def to_candidates(found: InstanceData) -> Candidates:
    """MMDetection's tensors as arrays."""
    found = found.detach().cpu()
    boxes = get_box_tensor(found.bboxes).float().numpy()
    mask_probs = found.mask_probs.float().numpy() if "mask_probs" in found else None
    return Candidates(boxes, found.scores.float().numpy(), found.labels.numpy(), mask_probs)


def blank_samples(count: int, size: Size) -> SampleList:
    """What a detector needs to know of images that nobody will rescale."""
    width, height = size
    meta = {"img_shape": (height, width), "ori_shape": (height, width), "scale_factor": (1.0, 1.0)}
    return [DetDataSample(metainfo=meta) for _ in range(count)]


def rescaled_image(
    model: BaseDetector, image: Tensor, sample: DetDataSample, scale: Scale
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


class MultiScale(BaseDetector):
    """Predicts in three steps, of which the first is all that a backend or an exported graph does.

    Args:
        test_scales: (short side, long side) limits, applied to the image that the test pipeline
            gives. Without them, that image is used as it is.
    """

    def __init__(self, test_scales: Sequence[Scale] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_scales(test_scales or [])
        self.test_scales = test_scales

    def propose(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        """Each image's candidates, in the pixels of `batch`."""
        raise NotImplementedError

    def suppress(self, candidates: InstanceData, sample: DetDataSample) -> InstanceData:
        raise NotImplementedError

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        """With `test_scales`, detections are always in the original image's pixels."""
        given = batch_inputs, batch_data_samples
        if self.test_scales:
            by_scale = [self._at_scale(*given, scale) for scale in self.test_scales]
            gathered = [InstanceData.cat(own) for own in zip(*by_scale, strict=True)]
        else:
            gathered = self._in_original_pixels(*given) if rescale else self.propose(*given)
        kept = list(map(self.suppress, gathered, batch_data_samples))
        return self.add_pred_to_datasample(batch_data_samples, kept)

    def candidates(self, image: Tensor, sample: DetDataSample, scale: Scale) -> InstanceData:
        """Those of one preprocessed image at one scale, in the original image's pixels."""
        return self._at_scale(image[None], [sample], scale)[0]

    def _at_scale(self, batch: Tensor, samples: SampleList, scale: Scale) -> list[InstanceData]:
        views = [
            rescaled_image(self, image, sample, scale)
            for image, sample in zip(batch, samples, strict=True)
        ]
        batch = stack_batch([images[0] for images, _ in views])
        return self._in_original_pixels(batch, [sample for _, sample in views])

    def _in_original_pixels(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        proposed = [found.detach().cpu() for found in self.propose(batch, samples)]
        for found, sample in zip(proposed, samples, strict=True):
            x, y = sample.get("scale_factor", (1, 1))
            found.bboxes = torch.from_numpy(rescale_boxes(found.bboxes.numpy(), 1 / x, 1 / y))
        return proposed
