# With multi-scale training and testing.
_base_ = "r3det_r18_da_40e_dota.py"

train_scales = "$multi_scale"
model = dict(test_scales=_base_.multi_scale)
