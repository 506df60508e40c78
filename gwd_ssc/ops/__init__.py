"""Tensors in, tensors out. Nothing here needs OpenMMLab or a compiler.

A rotated box is (cx, cy, w, h, angle). The angle is in radians and turns the w side from the x axis
towards the y axis, which is clockwise on screen. The oc, le90 and le135 conventions only choose
among the ways to write one rectangle, so every function takes any of them.
An upright box is (x1, y1, x2, y2). Pixel (0, 0) spans 0 to 1.
"""

from gwd_ssc.ops.assign import assign_by_iou
from gwd_ssc.ops.assignment import BACKGROUND, IGNORED
from gwd_ssc.ops.deform_roi_pool import deform_roi_pool
from gwd_ssc.ops.feature_align import sample_at_centres
from gwd_ssc.ops.focal import focal_loss
from gwd_ssc.ops.gaussian_assign import assign_by_gaussian
from gwd_ssc.ops.gwd import gwd_loss, square_angle_loss, squared_gwd
from gwd_ssc.ops.mask_nms import mask_nms
from gwd_ssc.ops.rotated_feature_align import rotated_feature_align
from gwd_ssc.ops.rotated_filter import active_rotated_filter
from gwd_ssc.ops.rotated_iou import rotated_iou
from gwd_ssc.ops.rotated_nms import rotated_nms
from gwd_ssc.ops.rotated_roi_align import rotated_roi_align
from gwd_ssc.ops.ssc import dice_loss, ssc_loss
from gwd_ssc.ops.vertex_sort import sort_vertices

__all__ = [
    "BACKGROUND",
    "IGNORED",
    "active_rotated_filter",
    "assign_by_gaussian",
    "assign_by_iou",
    "deform_roi_pool",
    "dice_loss",
    "focal_loss",
    "gwd_loss",
    "mask_nms",
    "rotated_feature_align",
    "rotated_iou",
    "rotated_nms",
    "rotated_roi_align",
    "sample_at_centres",
    "sort_vertices",
    "square_angle_loss",
    "squared_gwd",
    "ssc_loss",
]
