# MMRotate's 12-epoch schedule. The rate suits two images a batch.
_base_ = "../runtime.py"

milestones = [8, 11]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12, val_interval=4)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=2.5e-3, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=35),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=1 / 3, by_epoch=False, end=500),
    dict(type="MultiStepLR", milestones="$milestones", gamma=0.1),
]
auto_scale_lr = dict(enable=False, base_batch_size=2)
