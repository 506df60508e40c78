# The whole recipe, small enough for a CPU: 256-pixel crops, and a ResNet-18 with a narrow neck.
_base_ = [
    "../_base_/models/mask_rcnn_r18_fpn.py",
    "../_base_/datasets/text.py",
    "../_base_/schedules/quick.py",
]
dataset_type = "ICDAR2015"
data_root = "data/icdar2015"
workers = 1

sada_scales = [(1008, 1792), (576, 1024), (256, 256)]
sada_ranges = [(0, 60), (30, 160), (120, None)]
crop_size = 256
mining = dict(epochs=1, more_than=(8, 5), max_images=200, warm_start=True)

# The test scales, τc and τn were chosen on held-out training images.
model = dict(test_scales=[(1008, 1792), (792, 1408)], test_cfg=dict(rcnn=dict(score_thr=0.85)))
train_cfg = dict(max_epochs=9)
auto_scale_lr = dict(base_batch_size=10)
