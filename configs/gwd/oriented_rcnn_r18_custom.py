# MMRotate's Oriented R-CNN with GWD in its second stage, in the size for a CPU. Set `data_root`.
_base_ = ["../_base_/datasets/oriented_views.py", "../_base_/schedules/quick.py"]

train_cfg = dict(max_epochs=24, val_interval=6)
auto_scale_lr = dict(base_batch_size=8)

_proposals = dict(nms=dict(type="nms", iou_threshold=0.8), min_bbox_size=0)
default_scope = "mmrotate"
model = dict(
    type="mmdet.FasterRCNN",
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
        depth=18,
        frozen_stages=1,
        norm_eval=False,
        init_cfg=dict(type="PretrainedBackbone", checkpoint="timm/resnet18.tv_in1k"),
    ),
    neck=dict(type="mmdet.FPN", in_channels=[64, 128, 256, 512], out_channels=64, num_outs=5),
    # Its six offsets are no rotated box, so it keeps Smooth L1.
    rpn_head=dict(
        type="OrientedRPNHead",
        in_channels=64,
        feat_channels=64,
        anchor_generator=dict(
            type="mmdet.AnchorGenerator",
            scales=[4],
            ratios=[0.5, 1.0, 2.0],
            strides=[4, 8, 16, 32, 64],
            use_box_type=True,
        ),
        bbox_coder=dict(
            type="MidpointOffsetCoder", angle_version="le90", target_stds=[1, 1, 1, 1, 0.5, 0.5]
        ),
        loss_bbox=dict(type="mmdet.SmoothL1Loss", beta=1 / 9),
        loss_cls=dict(type="mmdet.CrossEntropyLoss", use_sigmoid=True),
    ),
    roi_head=dict(
        type="mmdet.StandardRoIHead",
        bbox_roi_extractor=dict(
            type="RotatedSingleRoIExtractor",
            roi_layer=dict(type="RoIAlignRotated", output_size=7, sampling_ratio=2, clockwise=True),
            out_channels=64,
            featmap_strides=[4, 8, 16, 32],
        ),
        bbox_head=dict(
            type="mmdet.Shared2FCBBoxHead",
            num_classes=None,  # Taken from the dataset.
            predict_box_type="rbox",
            in_channels=64,
            fc_out_channels=512,
            reg_predictor_cfg=dict(type="mmdet.Linear"),
            cls_predictor_cfg=dict(type="mmdet.Linear"),
            bbox_coder=dict(
                type="DeltaXYWHTRBBoxCoder",
                angle_version="le90",
                edge_swap=True,
                proj_xy=True,
                target_stds=[0.1, 0.1, 0.2, 0.2, 0.1],
            ),
            reg_class_agnostic=True,
            reg_decoded_bbox=True,
            loss_cls=dict(type="mmdet.CrossEntropyLoss"),
            loss_bbox=dict(type="GWDLoss", fun="log", tau=None, normalize=True, loss_weight=5.0),
        ),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(
                type="mmdet.MaxIoUAssigner",
                pos_iou_thr=0.7,
                neg_iou_thr=0.3,
                min_pos_iou=0.3,
                iou_calculator=dict(type="RBbox2HBboxOverlaps2D"),
            ),
            sampler=dict(
                type="mmdet.RandomSampler", num=256, pos_fraction=0.5, add_gt_as_proposals=False
            ),
            allowed_border=-1,
            pos_weight=-1,
        ),
        # A view is a sixteenth of the zoo's tile.
        rpn_proposal=dict(_proposals, nms_pre=100, max_per_img=200),
        rcnn=dict(
            assigner=dict(
                type="mmdet.MaxIoUAssigner",
                pos_iou_thr=0.5,
                neg_iou_thr=0.5,
                match_low_quality=False,
                iou_calculator=dict(type="RBboxOverlaps2D"),
            ),
            sampler=dict(type="mmdet.RandomSampler", num=64, pos_fraction=0.25),
            pos_weight=-1,
        ),
    ),
    test_cfg=dict(
        rpn=dict(_proposals, nms_pre=1000, max_per_img=1000),
        # A stock head has no value for "no limit".
        rcnn=dict(
            score_thr=0.05, nms=dict(type="nms_rotated", iou_threshold=0.1), max_per_img=1_000_000
        ),
    ),
)
del _proposals
