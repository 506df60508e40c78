# The text paper's schedule, with SNIPER's warm-up. The rate suits a batch of 10 crops.
_base_ = "../runtime.py"

milestones = [5]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=6)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.015, momentum=0.9, weight_decay=1e-4),
    paramwise_cfg=dict(custom_keys=dict(offset_fc=dict(lr_mult=0.01))),
    clip_grad=dict(max_norm=35),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=5e-4 / 0.015, by_epoch=False, end=1000),
    dict(type="MultiStepLR", milestones="$milestones", gamma=0.1),
]
auto_scale_lr = dict(enable=False, base_batch_size=10)
