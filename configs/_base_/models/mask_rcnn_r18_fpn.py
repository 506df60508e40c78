# A small Mask R-CNN, with fewer samples and proposals to suit small crops.
_base_ = "mask_rcnn_r50_fpn.py"

model = dict(
    backbone=dict(depth=18, norm_eval=False, init_cfg=dict(checkpoint="timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[64, 128, 256, 512], out_channels=64, num_outs=4),
    rpn_head=dict(
        in_channels=64,
        feat_channels=64,
        anchor_generator=dict(scales=[6], ratios=[0.2, 0.45, 1, 2], strides=[4, 8, 16, 32]),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=64),
        bbox_head=dict(in_channels=64, fc_out_channels=256),
        mask_roi_extractor=dict(out_channels=64),
        mask_head=dict(num_convs=3, in_channels=64, conv_out_channels=48),
    ),
    train_cfg=dict(
        rpn=dict(sampler=dict(num=128)),
        rpn_proposal=dict(nms_pre=200, max_per_img=128),
        rcnn=dict(sampler=dict(num=64)),
    ),
    test_cfg=dict(rpn=dict(max_per_img=500)),
)
