# ResNet-50 for 60 epochs, with rotation and greying.
_base_ = "r3det_r50_dota.py"

rotate_prob = 0.6
grey_prob = 0.3
train_cfg = dict(max_epochs=60)
milestones = [36, 48]
