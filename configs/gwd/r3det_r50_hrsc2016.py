# R3Det with GWD on HRSC2016.
_base_ = [
    "../_base_/models/r3det_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "HRSC2016"
data_root = "data/hrsc2016"
train_split = "trainval"
image_scale = (512, 512)
rotate_prob = 0.6
grey_prob = 0.3
repeats = 32
_base_.model.bbox_head_init.num_classes = _base_.model.bbox_head_refine[0].num_classes = 1
