# The recipe of MMRotate's rotated-retinanet-rbox-le90_r50_fpn_gwd_1x_dota.
_base_ = [
    "../_base_/models/retinanet_r50.py",
    "../_base_/datasets/oriented.py",
    "../_base_/schedules/mmrotate_1x.py",
]
dataset_type = "DOTA10"
data_root = "data/dota"
train_split = "trainval"
tiling = dict(sizes=[1024], overlap=200)
image_scale = (1024, 1024)
train_dataloader = dict(batch_size=2)
model = dict(
    neck=dict(add_extra_convs="on_input"),
    bbox_head=dict(
        anchor_generator=dict(ratios=[1, 1 / 2, 2], angle_version="le90"),
        bbox_coder=dict(angle_version="le90", edge_swap=True, proj_xy=True),
        loss_bbox=dict(fun="log", tau=None, normalize=True, loss_weight=5.0),
    ),
    train_cfg=dict(assigner=dict(match_low_quality=True, horizontal=False)),
)
