# The aerial demo: a narrow RetinaNet with the GWD loss, trained from scratch on generated scenes.
_base_ = "../gwd/retinanet_r18_custom.py"

data_root = "work_dirs/demo/aerial/data"
image_scale = (160, 160)
val_split = None
workers = 0

model = dict(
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
    bbox_head=dict(
        in_channels=32,
        feat_channels=32,
        stacked_convs=2,
        anchor_generator=dict(octave_base_scale=3, scales_per_octave=2, strides=[8, 16]),
    ),
)
amp = False
train_dataloader = dict(batch_size=8)
train_cfg = dict(max_epochs=10)
optim_wrapper = dict(optimizer=dict(lr=4e-3))

log_level = "WARNING"
default_hooks = dict(progress=dict(type="ProgressBarHook"), visualization=dict(limit=12))
