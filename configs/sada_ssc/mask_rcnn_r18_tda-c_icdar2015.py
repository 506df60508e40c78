# mask_rcnn_r18_icdar2015 on random crops at one scale, where every text counts. No parts or SSC.
_base_ = "mask_rcnn_r18_icdar2015.py"

sada_scales = [(792, 1408)]
sada_ranges = [(0, None)]
train_dataloader = dict(dataset=dict(negatives_per_positive=0, seek_text=False))
model = dict(
    roi_head=dict(mask_head=dict(loss_mask=dict(shape_weight=0))),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type="SparseMaxIoUAssigner"),
            sampler=dict(type="RandomSampler", add_gt_as_proposals=False),
        )
    ),
)
