# RetinaNet with GWD on HRSC2016.
_base_ = [
    "../_base_/models/retinanet_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "HRSC2016"
data_root = "data/hrsc2016"
train_split = "trainval"
image_scale = (512, 512)
rotate_prob = 0.6
grey_prob = 0.3
repeats = 16
model = dict(bbox_head=dict(num_classes=1, loss_bbox=dict(loss_weight=1.0)))
