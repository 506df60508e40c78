# SADA, SSC and mask NMS on COCO-Text, with the deformable ResNet-101.
_base_ = [
    "../_base_/models/mask_rcnn_r101_deform.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "COCOText"
data_root = "data/cocotext"
test_split = "val"
model = dict(
    test_scales=[(400, 600), (800, 1200), (1400, 2000)], test_cfg=dict(rcnn=dict(score_thr=0.65))
)
