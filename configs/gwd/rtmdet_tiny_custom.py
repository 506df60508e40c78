# MMRotate's RTMDet-R tiny with GWD, for your own oriented boxes. Set `data_root`.
# The network is the zoo's, so `--from` takes its published DOTA checkpoints.
_base_ = ["../_base_/datasets/oriented_views.py", "../_base_/schedules/quick.py"]

train_cfg = dict(max_epochs=36, val_interval=6)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
auto_scale_lr = dict(base_batch_size=8)

_imagenet = (
    "https://download.openmmlab.com/mmdetection/v3.0/rtmdet/cspnext_rsb_pretrain/"
    "cspnext-tiny_imagenet_600e.pth"
)
_layers = dict(norm_cfg=dict(type="BN"), act_cfg=dict(type="SiLU"))
default_scope = "mmrotate"
model = dict(
    type="mmdet.RTMDet",
    data_preprocessor=dict(
        type="mmdet.DetDataPreprocessor",
        mean=[103.53, 116.28, 123.675],
        std=[57.375, 57.12, 58.395],
        pad_size_divisor=32,
        boxtype2tensor=False,
    ),
    backbone=dict(
        _layers,
        type="mmdet.CSPNeXt",
        deepen_factor=0.167,
        widen_factor=0.375,
        init_cfg=dict(type="Pretrained", prefix="backbone.", checkpoint=_imagenet),
    ),
    neck=dict(
        _layers,
        type="mmdet.CSPNeXtPAFPN",
        in_channels=[96, 192, 384],
        out_channels=96,
        num_csp_blocks=1,
    ),
    bbox_head=dict(
        _layers,
        type="RotatedRTMDetSepBNHead",
        num_classes=None,  # Taken from the dataset.
        in_channels=96,
        feat_channels=96,
        stacked_convs=2,
        with_objectness=False,
        angle_version="le90",
        anchor_generator=dict(type="mmdet.MlvlPointGenerator", offset=0, strides=[8, 16, 32]),
        bbox_coder=dict(type="DistanceAnglePointCoder", angle_version="le90"),
        loss_cls=dict(type="mmdet.QualityFocalLoss", use_sigmoid=True, beta=2.0),
        loss_bbox=dict(type="GWDLoss", fun="log", tau=None, normalize=True, loss_weight=2.0),
    ),
    train_cfg=dict(
        assigner=dict(
            type="mmdet.DynamicSoftLabelAssigner",
            iou_calculator=dict(type="RBboxOverlaps2D"),
            topk=13,
        ),
        allowed_border=-1,
        pos_weight=-1,
    ),
    # A stock head has no value for "no limit".
    test_cfg=dict(
        nms_pre=1_000_000,
        min_bbox_size=0,
        score_thr=0.05,
        nms=dict(type="nms_rotated", iou_threshold=0.1),
        max_per_img=1_000_000,
    ),
)
del _imagenet, _layers
