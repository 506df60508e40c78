# Trains on Total-Text; tests on CTW1500, with its scales and threshold.
_base_ = "mask_rcnn_r101_deform_ctw1500.py"

dataset_type = "TotalText"
data_root = "data/totaltext"
test_dataset_type = "CTW1500"
test_data_root = "data/ctw1500"
