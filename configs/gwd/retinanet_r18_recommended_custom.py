# The recommended detector of oriented objects, in the size for a CPU. Set `data_root`.
_base_ = "retinanet_r18_views_custom.py"

image_scale = (768, 768)
train_dataloader = dict(sampler=dict(type="CrowdSampler"))
train_cfg = dict(max_epochs=70, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=7e-4))

# One square anchor a cell: the assigner follows the predictions, so anchors need not fit objects.
model = dict(
    bbox_head=dict(
        anchor_generator=dict(octave_base_scale=3, scales_per_octave=1, ratios=[1]),
        bbox_coder=dict(_delete_=True, type="GaussianBoxCoder"),
        loss_cls=dict(alpha=None),
        loss_bbox=dict(loss_weight=2.0, iou_weight=1.0),
    ),
    train_cfg=dict(assigner=dict(_delete_=True, type="GaussianAssigner")),
)
