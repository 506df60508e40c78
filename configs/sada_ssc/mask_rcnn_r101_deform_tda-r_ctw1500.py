# Table II's TDA-R: the baseline at one scale, turned by multiples of 10°.
_base_ = "mask_rcnn_r101_deform_ctw1500_baseline.py"

_base_.train_pipeline[2:3] = [
    dict(type="RandomRotatePolygons", step=10),
    dict(type="Resize", scale=(1000, 600), keep_ratio=True),
]
