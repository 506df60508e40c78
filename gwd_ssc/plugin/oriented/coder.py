"""The registered box coder."""

from typing import Any

from mmdet.models.task_modules import BaseBBoxCoder
from mmdet.structures.bbox import get_box_tensor
from mmengine.registry import TASK_UTILS
from mmrotate.structures import RotatedBoxes
from torch import Tensor

from gwd_ssc.ops.gaussian_coding import decode_gaussian, encode_gaussian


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
        """`max_shape` is unused: a centre may lie outside the image."""
        return RotatedBoxes(decode_gaussian(get_box_tensor(bboxes), bboxes_pred), clone=False)
