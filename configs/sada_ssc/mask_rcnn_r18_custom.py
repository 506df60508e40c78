# The small text detector, for your own polygons. Set `data_root`.
_base_ = "mask_rcnn_r18_icdar2015.py"

dataset_type = "auto"
data_root = None
val_split = "auto"
workers = "auto"
model = dict(
    test_scales=[(1008, 1792), (360, 640)],
    test_cfg=dict(rcnn=dict(score_thr=0.8)),
    roi_head=dict(bbox_head=dict(num_classes=None), mask_head=dict(num_classes=None)),
)
