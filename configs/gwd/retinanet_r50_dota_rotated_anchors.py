# Anchors at six angles, matched by rotated IoU.
_base_ = "retinanet_r50_dota.py"

model = dict(
    bbox_head=dict(
        anchor_generator=dict(type="RotatedAnchorGenerator", angles=[0, 15, 30, 45, 60, 75])
    ),
    train_cfg=dict(assigner=dict(horizontal=False)),
)
