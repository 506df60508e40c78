# Oriented boxes.
_base_ = "splits.py"

image_scale = (800, 800)
rotate_prob = 0.0
grey_prob = 0.0
repeats = 1  # Passes over the training images in an epoch.
train_scales = ["$image_scale"]

# The paper's values, for `train_scales`, `model.test_scales` and `tiling`.
multi_scale = [(side, side) for side in (450, 500, 640, 700, 800, 900, 1000, 1100, 1200)]
multi_crop = dict(sizes=[600, 800, 1024, 1300, 1600], overlap=[150, 200, 300, 300, 400])

_resize = dict(keep_ratio=True, clip_object_border=False)
train_pipeline = [
    dict(type="LoadImage"),
    dict(type="mmdet.LoadAnnotations", box_type="qbox"),
    dict(_resize, type="RandomChoiceResize", resize_type="mmdet.Resize", scales="$train_scales"),
    dict(type="mmdet.RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
    dict(
        type="RandomChoiceRotate", prob="$rotate_prob", angles=[a for a in range(-90, 91, 15) if a]
    ),
    dict(type="RandomGrayscale", prob="$grey_prob", keep_channels=True),
    # Last, because scaling is exact for quadrilaterals and not for rotated boxes.
    dict(type="ConvertBoxType", box_type_mapping=dict(gt_bboxes="rbox")),
    dict(type="mmdet.PackDetInputs", meta_keys=("img_id", "img_path", "img_shape")),
]
test_pipeline = [
    dict(type="LoadImage"),
    dict(_resize, type="mmdet.Resize", scale="$image_scale"),
    dict(
        type="mmdet.PackDetInputs",
        meta_keys=(
            "img_id",
            "img_path",
            "exif",
            "pixel_rule",
            "tile",
            "ori_shape",
            "img_shape",
            "scale_factor",
        ),
    ),
]

train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="RepeatDataset",
        times="$repeats",
        dataset=dict(pipeline="$train_pipeline"),
    ),
)
del _resize
