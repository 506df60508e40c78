# The appendix's best form: log(1 + d²) alone.
_base_ = "retinanet_r50_dota.py"

model = dict(bbox_head=dict(loss_bbox=dict(fun="log", tau=None)))
