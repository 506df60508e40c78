# Text polygons, trained through SADA. The model chooses the test scales.
_base_ = "splits.py"

sada_scales = [(1400, 2000), (800, 1280), (512, 512)]
sada_ranges = [(0, 100), (30, 160), (120, None)]  # Short edges in original pixels, a scale each.
crop_size = 512

cache_gib = 16  # Of decoded images, in the temporary folder while training runs.
train_pipeline = [
    dict(type="LoadImage", cache_gib="$cache_gib"),
    dict(type="LoadAnnotations", with_mask=True, poly2mask=False),
    dict(type="SADACrop", scales="$sada_scales", ranges="$sada_ranges", crop_size="$crop_size"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImage"),
    dict(
        type="PackDetInputs",
        meta_keys=("img_id", "img_path", "exif", "pixel_rule", "tile", "ori_shape", "img_shape"),
    ),
]
train_dataloader = dict(
    batch_size=10,
    sampler=dict(type="SADASampler"),
    dataset=dict(
        type="SADADataset",
        dataset=dict(box_type="hbox"),
        pipeline="$train_pipeline",
        negatives_per_positive=0.25,
    ),
)
val_dataloader = dict(dataset=dict(box_type="hbox"))
test_dataloader = dict(dataset=dict(box_type="hbox"))

mining = dict(type="NegativeMiningHook", epochs=2)
custom_hooks = ["$mining"]
