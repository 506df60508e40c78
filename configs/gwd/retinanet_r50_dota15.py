# RetinaNet with GWD on DOTA-v1.5.
_base_ = "retinanet_r50_dota.py"

dataset_type = "DOTA15"
model = dict(bbox_head=dict(num_classes=16))
