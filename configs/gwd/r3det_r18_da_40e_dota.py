# ResNet-18 for 40 epochs, with rotation and greying.
_base_ = "r3det_r50_dota.py"

model = dict(
    backbone=dict(depth=18, init_cfg=dict(checkpoint="timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[128, 256, 512]),
)
rotate_prob = 0.6
grey_prob = 0.3
train_cfg = dict(max_epochs=40)
milestones = [24, 32]
