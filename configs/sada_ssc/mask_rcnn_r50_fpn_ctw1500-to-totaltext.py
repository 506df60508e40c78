# Trains on CTW1500; tests on Total-Text, with its scales and threshold.
_base_ = "mask_rcnn_r50_fpn_totaltext.py"

dataset_type = "CTW1500"
data_root = "data/ctw1500"
test_dataset_type = "TotalText"
test_data_root = "data/totaltext"
