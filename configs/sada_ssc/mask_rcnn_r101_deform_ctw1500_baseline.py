# Table I's baseline: whole images, no text parts and no SSC.
_base_ = "mask_rcnn_r101_deform_no-parts_ctw1500.py"

train_pipeline = [
    dict(type="LoadImage", cache_gib="$cache_gib"),
    dict(type="LoadAnnotations", with_mask=True, poly2mask=False),
    dict(
        type="RandomChoiceResize", scales=[(1333, 640), (1333, 720), (1333, 800)], keep_ratio=True
    ),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(
    batch_size=2,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        _base_.train_dataloader.dataset.dataset, _delete_=True, pipeline="$train_pipeline"
    ),
)
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(lr=0.003))
milestones = [180]
auto_scale_lr = dict(base_batch_size=2)
