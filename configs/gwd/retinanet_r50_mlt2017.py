# RetinaNet with GWD on MLT-2017. Choose `score_thr` on the validation split.
_base_ = [
    "../_base_/models/retinanet_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "MLT2017"
data_root = "data/mlt2017"
val_split = "val"
image_scale = (1000, 800)
model = dict(
    bbox_head=dict(num_classes=1, loss_bbox=dict(loss_weight=1.0)), test_cfg=dict(score_thr=0.5)
)
