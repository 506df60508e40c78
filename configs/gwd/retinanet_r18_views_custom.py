# retinanet_r18_custom on small views, at a third of the cost an epoch: the base of the SSDD study.
_base_ = [
    "../_base_/models/retinanet_r18.py",
    "../_base_/datasets/oriented_views.py",
    "../_base_/schedules/quick.py",
]
optim_wrapper = dict(optimizer=dict(lr=1e-3))
auto_scale_lr = dict(base_batch_size=8)
# Group norm's statistics would differ between a view and a whole image.
model = dict(bbox_head=dict(norm_cfg=None))
