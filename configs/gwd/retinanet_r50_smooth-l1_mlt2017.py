# The Smooth L1 baseline.
_base_ = "retinanet_r50_mlt2017.py"

model = dict(
    bbox_head=dict(reg_decoded_bbox=False, loss_bbox=dict(_base_.smooth_l1, _delete_=True))
)
