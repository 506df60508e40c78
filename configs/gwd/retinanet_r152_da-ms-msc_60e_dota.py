# With multi-scale cropping.
_base_ = "retinanet_r152_da-ms_60e_dota.py"

tiling = _base_.multi_crop
