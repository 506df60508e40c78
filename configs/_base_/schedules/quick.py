# A short schedule for small models. The cosine's length follows `max_epochs`.
_base_ = "../runtime.py"
amp = "auto"
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=6, val_interval=3)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=5e-4, weight_decay=0.05),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(enable=False, base_batch_size=4)
randomness = dict(seed=0, diff_rank_seed=True)
