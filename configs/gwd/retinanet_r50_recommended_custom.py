# The recommended detector of oriented objects, in the large size, for a GPU. Set `data_root`.
_base_ = "retinanet_r18_recommended_custom.py"

plan = dict(size="large")
optim_wrapper = dict(optimizer=dict(lr=2e-4))
model = dict(
    backbone=dict(depth=50, init_cfg=dict(checkpoint="timm/resnet50.tv_in1k")),
    neck=dict(in_channels=[512, 1024, 2048], out_channels=256, num_outs=5),
    bbox_head=dict(
        in_channels=256,
        feat_channels=256,
        stacked_convs=4,
        anchor_generator=dict(strides=[8, 16, 32, 64, 128]),
    ),
)
