# SADA, SSC and mask NMS on ICDAR2013, with ResNet-50-FPN.
_base_ = [
    "../_base_/models/mask_rcnn_r50_fpn.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "ICDAR2013"
data_root = "data/icdar2013"
model = dict(test_scales=[(960, 1400)])
