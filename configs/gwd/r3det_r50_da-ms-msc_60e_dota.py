# With multi-scale cropping.
_base_ = "r3det_r50_da-ms_60e_dota.py"

tiling = _base_.multi_crop
repeats = 1
