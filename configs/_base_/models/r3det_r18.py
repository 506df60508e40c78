# A small R3Det, of the size of retinanet_r18.py.
_base_ = "r3det_r50.py"

_strides = [8, 16, 32, 64]
_head = dict(
    num_classes=None,
    in_channels=64,
    feat_channels=64,
    stacked_convs=3,
    norm_cfg=dict(type="GN", num_groups=8),
)
_base_.model.bbox_head_refine[0].update(
    _head,
    frm_cfg=dict(type="FeatureRefinement", feat_channels=64, strides=_strides),
    anchor_generator=dict(type="PseudoRotatedAnchorGenerator", strides=_strides),
    bbox_coder=dict(type="DeltaXYWHTRBBoxCoder", angle_version="le90"),
    loss_bbox=dict(type="GWDLoss", fun="log", tau=None, normalize=True, loss_weight=5.0),
)
_base_.model.train_cfg.refine[0].assigner.match_low_quality = True
model = dict(
    backbone=dict(depth=18, norm_eval=False, init_cfg=dict(checkpoint="timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[128, 256, 512], out_channels=64, num_outs=4),
    bbox_head_init=dict(
        _head,
        anchor_generator=dict(
            octave_base_scale=2, ratios=[1, 2, 1 / 2], strides=_strides, angle_version=None
        ),
        # Smooth L1 needs the swap, or a box near the upright has two far-apart targets.
        bbox_coder=dict(angle_version="le90", edge_swap=True),
    ),
    train_cfg=dict(init=dict(assigner=dict(match_low_quality=True))),
)
del _head, _strides
