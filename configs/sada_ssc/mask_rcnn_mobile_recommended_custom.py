# The recommended text detector, in the small size. Set `data_root`.
_base_ = "mask_rcnn_r18_recommended_custom.py"

plan = dict(size="small")
optim_wrapper = dict(optimizer=dict(lr=2e-3))
model = dict(
    backbone=dict(
        _delete_=True,
        type="TimmBackbone",
        name="mobilenetv4_conv_small",
        strides=[4, 8, 16, 32],
        init_cfg=dict(
            type="PretrainedBackbone", checkpoint="timm/mobilenetv4_conv_small.e2400_r224_in1k"
        ),
    ),
    neck=dict(in_channels=[32, 64, 96, 960], out_channels=32),
    rpn_head=dict(in_channels=32, feat_channels=32),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=32),
        bbox_head=dict(in_channels=32, conv_out_channels=48),
        mask_roi_extractor=dict(out_channels=32),
        mask_head=dict(in_channels=32, conv_out_channels=32),
    ),
    test_cfg=dict(rpn=dict(nms_pre=300, max_per_img=200)),
)
