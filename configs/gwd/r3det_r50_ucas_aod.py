# R3Det with GWD on UCAS-AOD, scored by VOC12 as in the paper's table.
_base_ = [
    "../_base_/models/r3det_r50.py",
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
_base_.model.bbox_head_init.num_classes = _base_.model.bbox_head_refine[0].num_classes = 2
test_evaluator = dict(ap="voc12")
