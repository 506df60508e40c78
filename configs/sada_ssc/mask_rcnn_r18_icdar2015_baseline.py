# mask_rcnn_r18_icdar2015 on whole images, at a random scale each. No parts or SSC.
_base_ = "mask_rcnn_r18_tda-c_icdar2015.py"

train_pipeline = [
    dict(type="LoadImage", cache_gib="$cache_gib"),
    dict(type="LoadAnnotations", with_mask=True, poly2mask=False),
    dict(
        type="RandomChoiceResize", scales=[(1024, 576), (1408, 792), (1792, 1008)], keep_ratio=True
    ),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        _base_.train_dataloader.dataset.dataset, _delete_=True, pipeline="$train_pipeline"
    ),
)
# An image has the pixels of about 18 crops, and gets as many samples as a batch of them.
model = dict(
    train_cfg=dict(
        rpn=dict(sampler=dict(num=1280)),
        rpn_proposal=dict(nms_pre=2000, max_per_img=1280),
        rcnn=dict(sampler=dict(num=640)),
    )
)
train_cfg = dict(max_epochs=3)
auto_scale_lr = dict(base_batch_size=1)
