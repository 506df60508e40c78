# SADA, SSC and mask NMS on ICDAR2015, with the deformable ResNet-101.
_base_ = [
    "../_base_/models/mask_rcnn_r101_deform.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "ICDAR2015"
data_root = "data/icdar2015"
model = dict(
    test_scales=[(400, 600), (800, 1200), (1400, 2000)], test_cfg=dict(rcnn=dict(score_thr=0.65))
)
