# Table V: plain convolutions in the dilated stage 5, and RoIAlign.
_base_ = "mask_rcnn_r50_deform_ctw1500.py"

model = dict(
    backbone=dict(dcn=None),
    roi_head=dict(
        bbox_roi_extractor=dict(deformable=False), mask_roi_extractor=dict(deformable=False)
    ),
)
