# The recommended detector of oriented objects, in the small size. Set `data_root`.
_base_ = "retinanet_r18_recommended_custom.py"

plan = dict(size="small")
optim_wrapper = dict(
    optimizer=dict(lr=1.5e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2)))
)
model = dict(
    backbone=dict(
        _delete_=True,
        type="TimmBackbone",
        name="mobilenetv4_conv_small",
        strides=[8, 16, 32],
        init_cfg=dict(
            type="PretrainedBackbone", checkpoint="timm/mobilenetv4_conv_small.e2400_r224_in1k"
        ),
    ),
    neck=dict(in_channels=[64, 96, 960], out_channels=48, norm_cfg=dict(type="BN")),
    bbox_head=dict(
        type="SharedRetinaHead",
        in_channels=48,
        feat_channels=48,
        stacked_convs=2,
        # In one tower, the boxes' gradient would otherwise drown the classes'.
        loss_cls=dict(loss_weight=3.0),
    ),
)
