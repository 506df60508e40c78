"""Anchors at several angles."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import TASK_UTILS
from mmrotate.models.task_modules import FakeRotatedAnchorGenerator
from mmrotate.structures import RotatedBoxes
from torch import Tensor

from gwd_ssc.plugin.uploading import upload


@TASK_UTILS.register_module()
class RotatedAnchorGenerator(FakeRotatedAnchorGenerator):
    """The stock generator's upright anchors, each turned by every one of `angles` (degrees)."""

    def __init__(self, angles: Sequence[float], **kwargs: Any) -> None:
        self.angles = [math.radians(angle) for angle in angles]
        super().__init__(**kwargs)

    def gen_single_level_base_anchors(self, *args: Any, **kwargs: Any) -> Tensor:
        upright = super().gen_single_level_base_anchors(*args, **kwargs)
        return upright.repeat_interleave(len(self.angles), dim=0)

    def single_level_grid_priors(self, *args: Any, **kwargs: Any) -> RotatedBoxes:
        anchors = super().single_level_grid_priors(*args, **kwargs)
        boxes = anchors.tensor
        angles = upload(torch.tensor(self.angles, dtype=boxes.dtype), boxes.device)
        boxes[:, 4] += angles.repeat(len(boxes) // len(self.angles))
        if self.angle_version:
            anchors.regularize_boxes(self.angle_version)
        return anchors
