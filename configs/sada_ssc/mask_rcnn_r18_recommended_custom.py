# The recommended text detector, in the size for a CPU. Set `data_root`.
_base_ = "mask_rcnn_r18_custom.py"

_base_.train_pipeline[2].update(ranges_at=(720, 1280), zoom=1.2, turn=8)
_base_.train_pipeline.insert(3, dict(type="YOLOXHSVRandomAug"))
train_cfg = dict(max_epochs=14, val_interval=7)
optim_wrapper = dict(
    optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.5)))
)

model = dict(
    # These scales were chosen on held-out training images of ICDAR2015.
    test_scales=[(1008, 1792), (792, 1408), (360, 640)],
    # τc is below the 0.9 that is best there, which a model of few images never reaches.
    test_cfg=dict(rcnn=dict(score_thr=0.7)),
    # Batch norm, so that the layers that start from random weights learn in a short schedule.
    neck=dict(norm_cfg=dict(type="BN")),
    roi_head=dict(
        bbox_head=dict(
            type="ConvFCBBoxHead",
            num_shared_convs=2,
            num_shared_fcs=1,
            conv_out_channels=64,
            norm_cfg=dict(type="BN"),
        ),
        mask_head=dict(norm_cfg=dict(type="BN")),
    ),
)
