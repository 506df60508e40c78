# d² itself.
_base_ = "retinanet_r50_dota.py"

model = dict(bbox_head=dict(loss_bbox=dict(fun="none", tau=None)))
