# SADA, SSC and mask NMS on ArT, with the deformable ResNet-101.
_base_ = [
    "../_base_/models/mask_rcnn_r101_deform.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "ArT"
data_root = "data/art"
