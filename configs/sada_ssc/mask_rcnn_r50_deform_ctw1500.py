# Table V: ResNet-50 in place of ResNet-101.
_base_ = "mask_rcnn_r101_deform_ctw1500.py"

model = dict(backbone=dict(depth=50, init_cfg=dict(checkpoint="timm/resnet50.tv_in1k")))
