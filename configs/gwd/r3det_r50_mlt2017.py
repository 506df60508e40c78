# R3Det with GWD on MLT-2017. Choose `score_thr` on the validation split.
_base_ = [
    "../_base_/models/r3det_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "MLT2017"
data_root = "data/mlt2017"
val_split = "val"
image_scale = (1000, 800)
_base_.model.bbox_head_init.num_classes = _base_.model.bbox_head_refine[0].num_classes = 1
model = dict(test_cfg=dict(score_thr=0.5))
