# The recommended text detector, in the large size, for a GPU. Set `data_root`.
_base_ = "mask_rcnn_r18_recommended_custom.py"

plan = dict(size="large")
mining = dict(more_than=(25, 10))
optim_wrapper = dict(optimizer=dict(lr=4e-4))

model = dict(
    backbone=dict(depth=50, init_cfg=dict(checkpoint="timm/resnet50.tv_in1k")),
    neck=dict(in_channels=[256, 512, 1024, 2048], out_channels=256),
    rpn_head=dict(in_channels=256, feat_channels=256),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=256),
        bbox_head=dict(in_channels=256, conv_out_channels=256, fc_out_channels=1024),
        mask_roi_extractor=dict(out_channels=256),
        mask_head=dict(num_convs=4, in_channels=256, conv_out_channels=256),
    ),
    train_cfg=dict(
        rpn=dict(sampler=dict(num=256)),
        rpn_proposal=dict(nms_pre=1000, max_per_img=300),
        rcnn=dict(sampler=dict(num=128)),
    ),
    test_cfg=dict(rpn=dict(max_per_img=1000)),
)
