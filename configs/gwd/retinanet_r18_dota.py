# With ResNet-18.
_base_ = "retinanet_r50_dota.py"

model = dict(
    backbone=dict(depth=18, init_cfg=dict(checkpoint="timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[128, 256, 512]),
)
