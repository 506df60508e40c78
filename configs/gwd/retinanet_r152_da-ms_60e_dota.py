# With multi-scale training and testing.
_base_ = "retinanet_r152_da_60e_dota.py"

train_scales = "$multi_scale"
model = dict(test_scales=_base_.multi_scale)
