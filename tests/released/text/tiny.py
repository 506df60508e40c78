# The text demo's network, as narrow as it goes.
_base_ = "../../../configs/demo/demo_text.py"

mining = dict(more_than=(1, 1))
model = dict(
    backbone=dict(base_channels=2),
    neck=dict(in_channels=[4, 8], out_channels=4),
    rpn_head=dict(in_channels=4, feat_channels=4),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=4),
        bbox_head=dict(in_channels=4, fc_out_channels=8),
        mask_roi_extractor=dict(out_channels=4),
        mask_head=dict(in_channels=4, conv_out_channels=4),
    ),
    test_cfg=dict(rcnn=dict(score_thr=0.01)),
)
train_cfg = dict(max_epochs=2)
