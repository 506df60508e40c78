# The recipe of MMRotate's rotated-retinanet-rbox-le90_r50_fpn_1x_dota.
_base_ = "retinanet_r50_1024_1x_dota.py"

model = dict(
    bbox_head=dict(reg_decoded_bbox=False, loss_bbox=dict(_delete_=True, type="mmdet.L1Loss"))
)
