# With multi-scale cropping.
_base_ = "r3det_r18_da-ms_40e_dota.py"

tiling = _base_.multi_crop
repeats = 1
