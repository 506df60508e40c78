# Your own folder, trained on small turned views of each image and tested whole.
_base_ = "oriented_custom.py"

view_size = 256
view_zoom = 1.3
rotate_prob = 0.5
cache_gib = 16  # Of decoded images, in the temporary folder while training runs.
train_pipeline = [
    dict(type="LoadImage", cache_gib="$cache_gib"),
    dict(type="mmdet.LoadAnnotations", box_type="qbox"),
    dict(
        type="RandomView",
        size="$view_size",
        scale="$image_scale",
        zoom="$view_zoom",
        rotate_prob="$rotate_prob",
        flip_prob=0.75,
    ),
    dict(type="RandomGrayscale", prob="$grey_prob", keep_channels=True),
    dict(type="ConvertBoxType", box_type_mapping=dict(gt_bboxes="rbox")),
    dict(type="mmdet.PackDetInputs", meta_keys=("img_id", "img_path", "img_shape")),
]
train_dataloader = dict(batch_size=8)
custom_hooks = [dict(type="UprightEpochsHook", share=0.2)]
