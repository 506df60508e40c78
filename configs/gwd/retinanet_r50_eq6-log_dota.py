# Eq. 6 with f = log.
_base_ = "retinanet_r50_dota.py"

model = dict(bbox_head=dict(loss_bbox=dict(fun="log")))
