# SADA, SSC and mask NMS on ICDAR2015, with ResNet-50-FPN.
_base_ = [
    "../_base_/models/mask_rcnn_r50_fpn.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "ICDAR2015"
data_root = "data/icdar2015"
model = dict(test_scales=[(1200, 2000)], test_cfg=dict(rcnn=dict(score_thr=0.65)))
