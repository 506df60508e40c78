"""The registered box coder."""

from typing import Any

from mmdet.models.task_modules import BaseBBoxCoder
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import TASK_UTILS
from mmrotate.structures import RotatedBoxes
from torch import Tensor

from gwd_ssc.ops.gaussian_coding import decode_gaussian, encode_gaussian
from gwd_ssc.ops.selection import clip_centres


@TASK_UTILS.register_module()
class GaussianBoxCoder(BaseBBoxCoder):
    """A head's `bbox_coder` for square anchors; see `gwd_ssc.ops.gaussian_coding`."""

    encode_size = 5

    def __init__(self) -> None:
        super().__init__(use_box_type=True)

    def encode(self, bboxes: RotatedBoxes | Tensor, gt_bboxes: RotatedBoxes | Tensor) -> Tensor:
        return encode_gaussian(get_box_tensor(bboxes), get_box_tensor(gt_bboxes))

    def decode(
        self, bboxes: RotatedBoxes | Tensor, bboxes_pred: Tensor, max_shape: Any = None
    ) -> RotatedBoxes:
        """With a (height, width), centres stay in the image, as in stock coders and in ONNX."""
        boxes = decode_gaussian(get_box_tensor(bboxes), bboxes_pred)
        if max_shape is not None:
            boxes = clip_centres(boxes, boxes.new_tensor(max_shape[:2]))
        return RotatedBoxes(boxes, clone=False)
