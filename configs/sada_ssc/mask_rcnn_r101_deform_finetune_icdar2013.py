# Starts from the ICDAR2015 model, as the paper does: train that first.
_base_ = "mask_rcnn_r101_deform_icdar2013.py"

load_from = "work_dirs/mask_rcnn_r101_deform_icdar2015/model.safetensors"
