# Trains on Total-Text; tests on ICDAR2015, with its scales and threshold.
_base_ = "mask_rcnn_r50_fpn_icdar2015.py"

dataset_type = "TotalText"
data_root = "data/totaltext"
test_dataset_type = "ICDAR2015"
test_data_root = "data/icdar2015"
