# Boxes by the long-edge definition, in place of OpenCV's.
_base_ = "retinanet_r50_smooth-l1_dota.py"

model = dict(
    bbox_head=dict(
        anchor_generator=dict(angle_version="le90"), bbox_coder=dict(angle_version="le90")
    )
)
