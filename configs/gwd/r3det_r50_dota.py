# R3Det with GWD on DOTA-v1.0.
_base_ = [
    "../_base_/models/r3det_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/gwd_20e.py",
]
dataset_type = "DOTA10"
data_root = "data/dota"
train_split = "trainval"  # To validate, use "train" here and set val_split = "val".
tiling = dict(sizes=[600], overlap=150)
repeats = 2
