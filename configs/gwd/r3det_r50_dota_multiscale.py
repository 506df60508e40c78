# Tiles of several sizes at once, with rotation and greying.
_base_ = "r3det_r50_dota.py"

tiling = dict(sizes=[600, 800, 1024, 1300, 1600], overlap=[150, 200, 300, 300, 400])
rotate_prob = 0.6
grey_prob = 0.3
repeats = 1
