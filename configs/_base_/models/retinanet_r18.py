# A small RetinaNet. Its anchors start at 16 pixels.
_base_ = "retinanet_r50.py"

model = dict(
    backbone=dict(depth=18, norm_eval=False, init_cfg=dict(checkpoint="timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[128, 256, 512], out_channels=64, num_outs=4),
    bbox_head=dict(
        num_classes=None,  # Taken from the dataset.
        in_channels=64,
        feat_channels=64,
        stacked_convs=3,
        norm_cfg=dict(type="GN", num_groups=8),
        anchor_generator=dict(
            octave_base_scale=2, ratios=[1, 2, 1 / 2], strides=[8, 16, 32, 64], angle_version=None
        ),
        bbox_coder=dict(angle_version="le90"),
        loss_bbox=dict(fun="log", tau=None, normalize=True, loss_weight=5.0),
    ),
    train_cfg=dict(assigner=dict(match_low_quality=True)),
)
