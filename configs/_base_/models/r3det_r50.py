# R3Det on the RetinaNet of the same size: Smooth L1 in the first stage, GWD in the refinement.
_base_ = "retinanet_r50.py"

_head = _base_.model.pop("bbox_head")
_stage = _base_.model.pop("train_cfg")
_strides = _head.anchor_generator.strides
model = dict(
    type="R3Det",
    bbox_head_init=dict(
        _head,
        type="SparseR3Head",
        bbox_coder=dict(_head.bbox_coder, use_box_type=False),
        reg_decoded_bbox=False,
        loss_bbox=dict(_base_.smooth_l1, loss_weight=2.0),
    ),
    bbox_head_refine=[
        dict(
            _head,
            type="SparseR3RefineHead",
            frm_cfg=dict(
                type="FeatureRefinement", feat_channels=_head.in_channels, strides=_strides
            ),
            anchor_generator=dict(type="PseudoRotatedAnchorGenerator", strides=_strides),
        )
    ],
    train_cfg=dict(
        init=_stage,
        refine=[
            dict(
                _stage,
                assigner=dict(_stage.assigner, pos_iou_thr=0.6, neg_iou_thr=0.5, horizontal=False),
            )
        ],
        stage_loss_weights=[1.0],
    ),
)
del _head, _stage, _strides
