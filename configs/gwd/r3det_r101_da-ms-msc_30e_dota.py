# With multi-scale cropping.
_base_ = "r3det_r101_da-ms_30e_dota.py"

tiling = _base_.multi_crop
repeats = 1
