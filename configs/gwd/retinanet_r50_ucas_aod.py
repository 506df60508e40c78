# RetinaNet with GWD on UCAS-AOD, scored by VOC12 as in the paper's table.
_base_ = [
    "../_base_/models/retinanet_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "UCASAOD"
data_root = "data/ucas_aod"
train_split = "trainval"
image_scale = (1500, 800)
rotate_prob = 0.6
grey_prob = 0.3
repeats = 9
model = dict(bbox_head=dict(num_classes=2, loss_bbox=dict(loss_weight=1.0)))
test_evaluator = dict(ap="voc12")
