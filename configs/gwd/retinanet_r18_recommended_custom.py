# The recommended detector of oriented objects, in the medium size. Set `data_root`.
_base_ = "retinanet_r18_views_custom.py"

# What says "auto" is planned from the data and the machine, unless you give it a value.
plan = dict(task="oriented", size="medium")
minutes = None  # The time for the whole run. With None, it is as long as the data needs.
image_scale = "auto"  # Large images are also tiled, unless you set this.
view_size = "auto"
class_weights = "auto"
epoch_size = "auto"  # In views. If you set `max_epochs`, an epoch is a pass over the images.
val_limit = "auto"  # The most images that validation sees.
train_cfg = dict(max_epochs="auto", val_interval="auto")

_base_.train_pipeline[2].update(class_weights="$class_weights", shrink_to_fit=True)
train_dataloader = dict(
    batch_size="auto",
    sampler=dict(type="CrowdSampler", samples="$epoch_size", class_weights="$class_weights"),
)
val_dataloader = dict(dataset=dict(at_most="$val_limit"))
val_evaluator = dict(calibrate=["class_scores"])
default_hooks = dict(
    best_model=dict(type="BestModelHook"),
    time_budget=dict(type="TimeBudgetHook", minutes="$minutes"),
)
optim_wrapper = dict(optimizer=dict(lr=7e-4))

# One square anchor a cell: the assigner follows the predictions, so anchors need not fit objects.
model = dict(
    test_scales="auto",
    bbox_head=dict(
        anchor_generator=dict(octave_base_scale=3, scales_per_octave=1, ratios=[1]),
        bbox_coder=dict(_delete_=True, type="GaussianBoxCoder"),
        loss_cls=dict(alpha=None),
        loss_bbox=dict(loss_weight=2.0, iou_weight=1.0, square_weight="auto"),
    ),
    train_cfg=dict(assigner=dict(_delete_=True, type="GaussianAssigner")),
)
