# Table II's SNIPER: the crops alone, with no text parts and no SSC.
_base_ = "mask_rcnn_r101_deform_ctw1500.py"

model = dict(
    roi_head=dict(mask_head=dict(loss_mask=dict(shape_weight=0))),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type="SparseMaxIoUAssigner"),
            sampler=dict(type="RandomSampler", add_gt_as_proposals=False),
        )
    ),
)
