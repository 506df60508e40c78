# With ResNet-101.
_base_ = "retinanet_r50_dota.py"

model = dict(backbone=dict(depth=101, init_cfg=dict(checkpoint="timm/resnet101.tv_in1k")))
