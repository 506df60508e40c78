# ResNet-152 for 30 epochs, with rotation and greying.
_base_ = "r3det_r50_dota.py"

model = dict(backbone=dict(depth=152, init_cfg=dict(checkpoint="timm/resnet152.tv_in1k")))
rotate_prob = 0.6
grey_prob = 0.3
train_cfg = dict(max_epochs=30)
milestones = [18, 24]
