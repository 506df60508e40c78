# The aerial demo's network, as narrow as it goes.
_base_ = "../../../configs/demo/demo_aerial.py"

model = dict(
    backbone=dict(base_channels=2),
    neck=dict(in_channels=[4, 8], out_channels=8),
    bbox_head=dict(in_channels=8, feat_channels=8, stacked_convs=1),
    test_cfg=dict(score_thr=0.005),
)
train_cfg = dict(max_epochs=2)
