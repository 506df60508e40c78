# RetinaNet with GWD on DOTA-v2.0.
_base_ = "retinanet_r50_dota.py"

dataset_type = "DOTA20"
model = dict(bbox_head=dict(num_classes=18))
