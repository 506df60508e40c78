# RetinaNet with GWD on ICDAR2015. Choose `score_thr` on held-out training images.
_base_ = [
    "../_base_/models/retinanet_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "ICDAR2015"
data_root = "data/icdar2015"
image_scale = (1000, 800)
repeats = 10
model = dict(
    bbox_head=dict(num_classes=1, loss_bbox=dict(fun="log", tau=1.0, loss_weight=1.0)),
    test_cfg=dict(score_thr=0.5),
)
