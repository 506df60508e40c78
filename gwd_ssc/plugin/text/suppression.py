"""The post-processors that turn gathered candidates into one polygon a text."""

import torchvision
from mmengine.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.ops import mask_nms
from gwd_ssc.ops.mask_shapes import largest_outline, paste_mask


class _PostProcessor:
    def __init__(self, threshold: float, mask_thr: float = 0.5) -> None:
        self.threshold = threshold
        self.mask_thr = mask_thr

    def __call__(self, candidates: InstanceData) -> InstanceData:
        """Candidates have `bboxes`, `scores`, `labels` and (N, d, d) `mask_probs` over the boxes.

        The result has `polygons` in place of `mask_probs`, and goes by falling score.
        """
        candidates = candidates.cpu()
        boxes, probs = candidates.bboxes, candidates.mask_probs
        solid = (probs > self.mask_thr).flatten(1).any(dim=1) & (boxes[:, 2:] > boxes[:, :2]).all(1)
        candidates = candidates[solid]
        kept = candidates[self.keep(candidates)]
        polygons = [
            largest_outline(probs, box, self.mask_thr)
            for probs, box in zip(kept.pop("mask_probs"), kept.bboxes.tolist(), strict=True)
        ]
        kept.polygons = polygons
        return kept

    def keep(self, candidates: InstanceData) -> Tensor:
        raise NotImplementedError


@TASK_UTILS.register_module()
class MaskNMS(_PostProcessor):
    """Suppresses by mask overlap above `threshold` (τn).

    Args:
        over: the 'smaller' area (Eq. 9), or the 'union' for Table VI's mask-IoU NMS.
    """

    def __init__(self, threshold: float, over: str = "smaller", mask_thr: float = 0.5) -> None:
        super().__init__(threshold, mask_thr)
        self.over = over

    def keep(self, candidates: InstanceData) -> Tensor:
        shapes = zip(candidates.mask_probs, candidates.bboxes.tolist(), strict=True)
        pasted = [paste_mask(probs, box, self.mask_thr) for probs, box in shapes]
        patches, origins = [patch for patch, _ in pasted], [origin for _, origin in pasted]
        return mask_nms(patches, candidates.scores, self.threshold, origins, self.over)


@TASK_UTILS.register_module()
class BoxNMS(_PostProcessor):
    """Table VI's box NMS: suppresses by the IoU of upright boxes."""

    def keep(self, candidates: InstanceData) -> Tensor:
        return torchvision.ops.nms(candidates.bboxes, candidates.scores, self.threshold)
