# The recommended text detector, in the medium size. Set `data_root`.
_base_ = "mask_rcnn_r18_custom.py"

# What says "auto" is planned from the data and the machine, unless you give it a value.
plan = dict(task="text", size="medium")
minutes = None  # The time for the whole run. With None, it is as long as the data needs.
sada_scales = "auto"
sada_ranges = "auto"  # In the pixels of an image that is scaled to 720 × 1280.
crop_size = "auto"
mining = dict(epochs="auto", max_images="auto")
epoch_size = "auto"  # In crops. If you set `max_epochs`, an epoch is a pass over the images.
val_limit = "auto"  # The most images that validation sees.
train_cfg = dict(max_epochs="auto", val_interval="auto")

_base_.train_pipeline[2].update(ranges_at=(720, 1280), zoom=1.2, turn=8)
_base_.train_pipeline.insert(3, dict(type="YOLOXHSVRandomAug"))
train_dataloader = dict(
    batch_size="auto",
    sampler=dict(samples="$epoch_size"),
    dataset=dict(negatives_per_positive="auto", random_per_positive="auto"),
)
val_dataloader = dict(dataset=dict(at_most="$val_limit"))
val_evaluator = dict(calibrate=[])
default_hooks = dict(
    best_model=dict(type="BestModelHook"),
    time_budget=dict(type="TimeBudgetHook", minutes="$minutes"),
)
optim_wrapper = dict(
    optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.5)))
)

model = dict(
    test_scales="auto",
    test_cfg=dict(rcnn=dict(score_thr="auto")),  # Validation chooses τc, and τn below.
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
        postprocessor=dict(threshold="auto"),
    ),
)
