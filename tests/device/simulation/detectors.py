"""A detector of each kind, narrowed until a simulated step takes a fraction of a second."""

from simulation.steps import read_config

_ORIENTED = {
    "model.backbone.base_channels": 8,
    "model.neck.in_channels": [16, 32, 64],
    "image_scale": (160, 160),
    "view_size": 96,
}
_TEXT = {"custom_hooks": [], "train_dataloader.dataset.negatives_per_positive": 0}
KINDS = {
    "recommended": ("retinanet_r18_recommended_custom", _ORIENTED),
    "retinanet": ("retinanet_r18_views_custom", _ORIENTED),
    "r3det": ("r3det_r18_views_custom", _ORIENTED),
    "text": ("demo_text", _TEXT),
}


def small_runner(kind, data, folder, options=()):
    """Batches of 2 from all of `data`/train, validated on `data`/test."""
    from gwd_ssc.engine.building import build_runner

    name, narrowed = KINDS[kind]
    settings = {
        "data_root": str(data),
        "work_dir": str(folder),
        "train_subset": (0, 1),
        "val_split": "test",
        "val_subset": (0, 1),
        "train_dataloader.batch_size": 2,
        "train_cfg.max_epochs": 1,
        "amp": False,
    }
    return build_runner(read_config(name, {**settings, **narrowed, **dict(options)}))
