# R3Det with GWD on ICDAR2015. Choose `score_thr` on held-out training images.
_base_ = [
    "../_base_/models/r3det_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "ICDAR2015"
data_root = "data/icdar2015"
image_scale = (1000, 800)
repeats = 10
_base_.model.bbox_head_init.num_classes = _base_.model.bbox_head_refine[0].num_classes = 1
_base_.model.bbox_head_refine[0].loss_bbox.update(fun="log", tau=1.0)
model = dict(test_cfg=dict(score_thr=0.5))
