# Tiles of several sizes at once, with rotation and greying.
_base_ = "r3det_r50_dota.py"

tiling = _base_.multi_crop
rotate_prob = 0.6
grey_prob = 0.3
repeats = 1
