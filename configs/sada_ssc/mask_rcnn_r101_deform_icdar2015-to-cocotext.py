# Trains on ICDAR2015; tests on COCO-Text, with its scales and threshold.
_base_ = "mask_rcnn_r101_deform_cocotext.py"

dataset_type = "ICDAR2015"
data_root = "data/icdar2015"
test_dataset_type = "COCOText"
test_data_root = "data/cocotext"
