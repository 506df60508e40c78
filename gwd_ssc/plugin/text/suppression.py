"""The post-processors that turn gathered candidates into one polygon a text."""

import torch
from mmengine.registry import TASK_UTILS
from mmengine.structures import InstanceData

from gwd_ssc.inference.postprocessing import select_texts
from gwd_ssc.plugin.multiscale import to_candidates


class _PostProcessor:
    def __init__(self, threshold: float, overlap_of: str, mask_thr: float) -> None:
        self.threshold = threshold
        self.overlap_of = overlap_of
        self.mask_thr = mask_thr

    def __call__(self, candidates: InstanceData) -> InstanceData:
        """Candidates have `bboxes`, `scores`, `labels` and (N, d, d) `mask_probs` over the boxes.

        The result has `polygons` in place of `mask_probs`, and goes by falling score.
        """
        rows, polygons = select_texts(
            to_candidates(candidates), self.threshold, self.overlap_of, self.mask_thr
        )
        kept = candidates.cpu()[torch.from_numpy(rows)]
        kept.pop("mask_probs")
        kept.polygons = polygons
        return kept


@TASK_UTILS.register_module()
class MaskNMS(_PostProcessor):
    """Suppresses by mask overlap above `threshold` (τn).

    Args:
        over: the 'smaller' area (Eq. 9), or the 'union' for Table VI's mask-IoU NMS.
    """

    def __init__(self, threshold: float, over: str = "smaller", mask_thr: float = 0.5) -> None:
        if over not in ("smaller", "union"):
            raise ValueError(f"over must be 'smaller' or 'union', got {over!r}")
        super().__init__(threshold, over, mask_thr)


@TASK_UTILS.register_module()
class BoxNMS(_PostProcessor):
    """Table VI's box NMS: suppresses by the IoU of upright boxes."""

    def __init__(self, threshold: float, mask_thr: float = 0.5) -> None:
        super().__init__(threshold, "boxes", mask_thr)
