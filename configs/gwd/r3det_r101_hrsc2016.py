# With ResNet-101.
_base_ = "r3det_r50_hrsc2016.py"

model = dict(backbone=dict(depth=101, init_cfg=dict(checkpoint="timm/resnet101.tv_in1k")))
