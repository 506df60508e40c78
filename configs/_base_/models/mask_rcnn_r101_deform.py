# The paper's main network: ResNet-101 with no FPN, a dilated and deformable stage 5, deformable
# RoI pooling, and three test scales.
_base_ = "mask_rcnn_r50_fpn.py"

_pooling = dict(_delete_=True, type="DeformRoIExtractor", out_channels=256, stride=16)
model = dict(
    test_scales=[(400, 600), (600, 800), (1000, 1400)],
    backbone=dict(
        depth=101,
        strides=(1, 2, 2, 1),
        dilations=(1, 1, 1, 2),
        dcn=dict(type="DCN", deform_groups=4, fallback_on_stride=False),
        stage_with_dcn=(False, False, False, True),
        out_indices=(2, 3),
        init_cfg=dict(checkpoint="timm/resnet101.tv_in1k"),
    ),
    neck=dict(_delete_=True, type="ReduceLastLevel", in_channels=2048, out_channels=256),
    rpn_head=dict(
        type="FirstLevelRPNHead",
        in_channels=1024,
        feat_channels=512,
        anchor_generator=dict(scales=[4, 6, 8, 10], strides=[16]),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(_pooling, output_size=7),
        mask_roi_extractor=dict(_pooling, output_size=14),
    ),
    test_cfg=dict(rpn=dict(nms_pre=6000, max_per_img=300)),
)
del _pooling
