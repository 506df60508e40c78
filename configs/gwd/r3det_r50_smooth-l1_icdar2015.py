# The Smooth L1 baseline.
_base_ = "r3det_r50_icdar2015.py"

_base_.model.bbox_head_init.loss_bbox = _base_.model.bbox_head_refine[0].loss_bbox = (
    _base_.smooth_l1
)
_base_.model.bbox_head_refine[0].reg_decoded_bbox = False
