# The text demo: the whole recipe on a narrow Mask R-CNN, trained from scratch on generated words.
_base_ = [
    "../_base_/models/mask_rcnn_r18_fpn.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/quick.py",
]
dataset_type = "LabelMe"
data_root = "work_dirs/demo/text/data"
workers = 0

sada_scales = [(192, 192), (128, 128)]
sada_ranges = [(0, 80), (60, None)]
crop_size = 128
mining = dict(epochs=1, proposals=100, more_than=(10, 10), max_images=100, warm_start=True)

_extractor = dict(out_channels=32, featmap_strides=[8])
model = dict(
    test_scales=[(192, 192)],
    backbone=dict(
        base_channels=16,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(1, 2),
        frozen_stages=-1,
        init_cfg=None,
    ),
    neck=dict(in_channels=[32, 64], out_channels=32, num_outs=2),
    rpn_head=dict(
        in_channels=32,
        feat_channels=32,
        anchor_generator=dict(scales=[5], ratios=[0.3, 0.6, 1], strides=[8, 16]),
    ),
    roi_head=dict(
        bbox_roi_extractor=_extractor,
        bbox_head=dict(in_channels=32, fc_out_channels=128),
        mask_roi_extractor=_extractor,
        mask_head=dict(num_convs=2, in_channels=32, conv_out_channels=16),
    ),
    train_cfg=dict(rpn=dict(sampler=dict(num=64)), rcnn=dict(sampler=dict(num=32))),
    test_cfg=dict(rpn=dict(max_per_img=100), rcnn=dict(score_thr=0.65)),
)
del _extractor
amp = False
train_dataloader = dict(batch_size=5)
train_cfg = dict(max_epochs=4)
optim_wrapper = dict(optimizer=dict(lr=3e-3))

log_level = "WARNING"
default_hooks = dict(progress=dict(type="ProgressBarHook"), visualization=dict(limit=12))
