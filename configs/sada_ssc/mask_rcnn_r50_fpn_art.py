# SADA, SSC and mask NMS on ArT, with ResNet-50-FPN.
_base_ = [
    "../_base_/models/mask_rcnn_r50_fpn.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "ArT"
data_root = "data/art"
