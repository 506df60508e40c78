# Rotated RetinaNet as the GWD authors released it: 21 horizontal anchors, Eq. 6.
model_scope = "mmrotate"  # The `default_scope`, unless a config or its runtime sets that.

# The baselines' regression loss. It takes deltas, so it goes with `reg_decoded_bbox=False`.
smooth_l1 = dict(type="mmdet.SmoothL1Loss", beta=1 / 9, loss_weight=1.0)

model = dict(
    type="RotatedRetinaNet",
    data_preprocessor=dict(
        type="mmdet.DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
        boxtype2tensor=False,
    ),
    backbone=dict(
        type="mmdet.ResNet",
        depth=50,
        out_indices=(1, 2, 3),
        frozen_stages=1,
        norm_eval=True,
        init_cfg=dict(type="PretrainedBackbone", checkpoint="timm/resnet50.tv_in1k"),
    ),
    neck=dict(
        type="mmdet.FPN",
        in_channels=[512, 1024, 2048],
        out_channels=256,
        add_extra_convs="on_output",
        num_outs=5,
    ),
    bbox_head=dict(
        type="SparseRetinaHead",
        num_classes=15,
        in_channels=256,
        feat_channels=256,
        stacked_convs=4,
        anchor_generator=dict(
            type="FakeRotatedAnchorGenerator",
            octave_base_scale=4,
            scales_per_octave=3,
            ratios=[1, 2, 1 / 2, 3, 1 / 3, 5, 1 / 5],
            strides=[8, 16, 32, 64, 128],
            angle_version="oc",
        ),
        bbox_coder=dict(type="DeltaXYWHTRBBoxCoder", angle_version="oc"),
        reg_decoded_bbox=True,
        loss_cls=dict(type="SparseFocalLoss", use_sigmoid=True, gamma=2.0, alpha=0.25),
        loss_bbox=dict(type="GWDLoss", fun="sqrt", tau=2.0, loss_weight=2.0),
    ),
    train_cfg=dict(
        assigner=dict(
            type="SparseMaxIoUAssigner",
            pos_iou_thr=0.5,
            neg_iou_thr=0.4,
            match_low_quality=False,
            horizontal=True,
        ),
        allowed_border=-1,
        pos_weight=-1,
    ),
    # -1 is no limit: any fixed number would lose objects in a dense enough image.
    test_cfg=dict(nms_pre=-1, score_thr=0.05, nms=dict(iou_threshold=0.1), max_per_img=-1),
)
