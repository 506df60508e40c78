# SADA, SSC and mask NMS on COCO-Text, with ResNet-50-FPN.
_base_ = [
    "../_base_/models/mask_rcnn_r50_fpn.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/sada_6e.py",
]
dataset_type = "COCOText"
data_root = "data/cocotext"
test_split = "val"
model = dict(test_scales=[(960, 1400)], test_cfg=dict(rcnn=dict(score_thr=0.65)))
