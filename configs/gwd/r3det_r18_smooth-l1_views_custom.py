# The Smooth L1 baseline of r3det_r18_views_custom.
_base_ = "r3det_r18_views_custom.py"

_base_.model.bbox_head_refine[0].reg_decoded_bbox = False
_base_.model.bbox_head_refine[0].bbox_coder.edge_swap = True
_base_.model.bbox_head_refine[0].loss_bbox = _base_.smooth_l1
