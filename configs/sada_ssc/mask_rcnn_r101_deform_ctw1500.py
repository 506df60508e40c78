# SADA, SSC and mask NMS on CTW1500, with the deformable ResNet-101.
_base_ = [
    "../_base_/models/mask_rcnn_r101_deform.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "CTW1500"
data_root = "data/ctw1500"
