# With rotation, and epochs twice as long.
_base_ = "r3det_r50_smooth-l1_icdar2015.py"

rotate_prob = 0.6
repeats = 20
