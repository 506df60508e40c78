# The paper's network for comparisons: ResNet-50, FPN and RoIAlign, tested at one scale.
model_scope = "mmdet"  # The `default_scope`, unless a config or its runtime sets that.

model = dict(
    type="MultiScaleMaskRCNN",
    test_scales=[(600, 800)],
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
    backbone=dict(
        type="ResNet",
        depth=50,
        frozen_stages=1,
        norm_eval=True,
        init_cfg=dict(type="PretrainedBackbone", checkpoint="timm/resnet50.tv_in1k"),
    ),
    neck=dict(type="FPN", in_channels=[256, 512, 1024, 2048], out_channels=256, num_outs=5),
    rpn_head=dict(
        type="RPNHead",
        in_channels=256,
        feat_channels=256,
        anchor_generator=dict(
            type="AnchorGenerator", scales=[4, 6], ratios=[0.5, 1, 2], strides=[4, 8, 16, 32, 64]
        ),
        bbox_coder=dict(type="DeltaXYWHBBoxCoder"),
        loss_cls=dict(type="CrossEntropyLoss", use_sigmoid=True),
        loss_bbox=dict(type="SmoothL1Loss", beta=1 / 9),
    ),
    roi_head=dict(
        type="TextRoIHead",
        bbox_roi_extractor=dict(
            type="RoIAlignExtractor",
            roi_layer=dict(output_size=7, sampling_ratio=2),
            out_channels=256,
            featmap_strides=[4, 8, 16, 32],
        ),
        bbox_head=dict(
            type="Shared2FCBBoxHead",
            num_classes=1,
            in_channels=256,
            fc_out_channels=1024,
            bbox_coder=dict(type="DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2]),
            loss_bbox=dict(type="SmoothL1Loss", beta=1.0),
        ),
        mask_roi_extractor=dict(
            type="RoIAlignExtractor",
            roi_layer=dict(output_size=14, sampling_ratio=2),
            out_channels=256,
            featmap_strides=[4, 8, 16, 32],
        ),
        mask_head=dict(
            type="FCNMaskHead",
            num_classes=1,
            num_convs=4,
            in_channels=256,
            conv_out_channels=256,
            loss_mask=dict(type="SSCMaskLoss", shape="ssc", shape_weight=1.0, window=3),
        ),
        postprocessor=dict(type="MaskNMS", threshold=0.5),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type="TextPartAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4),
            sampler=dict(type="TextPartSampler", num=256, pos_fraction=0.5),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=dict(
            nms_pre=2000, max_per_img=300, nms=dict(type="nms", iou_threshold=0.7), min_bbox_size=0
        ),
        rcnn=dict(
            assigner=dict(
                type="SparseMaxIoUAssigner",
                pos_iou_thr=0.5,
                neg_iou_thr=0.5,
                match_low_quality=False,
            ),
            sampler=dict(
                type="RandomSampler", num=256, pos_fraction=0.25, add_gt_as_proposals=True
            ),
            mask_size=28,
            pos_weight=-1,
        ),
    ),
    test_cfg=dict(
        rpn=dict(
            nms_pre=1000, max_per_img=1000, nms=dict(type="nms", iou_threshold=0.7), min_bbox_size=0
        ),
        # `score_thr` is τc. The box NMS is loose, or it would remove what mask NMS exists to keep.
        rcnn=dict(score_thr=0.9, nms=dict(type="nms", iou_threshold=0.8), max_per_img=-1),
    ),
)
