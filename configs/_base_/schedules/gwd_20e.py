# The schedule of the GWD authors' released configs, with one image a GPU.
_base_ = "../runtime.py"

milestones = [12, 16]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=20, val_interval=4)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=0.25, convert_to_iter_based=True),
    dict(type="MultiStepLR", milestones="$milestones", gamma=0.1),
]
auto_scale_lr = dict(enable=False, base_batch_size=1)
