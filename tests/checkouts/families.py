"""MMRotate's families of detectors, with the options that shrink each. Runs on every stack."""

from mmengine import Config

FAMILIES = {
    "R3Det": "r3det/r3det-oc_r50_fpn_1x_dota.py",
    "S2ANet": "s2anet/s2anet-le135_r50_fpn_1x_dota.py",
    "Oriented R-CNN": "oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py",
    "RoI Transformer": "roi_trans/roi-trans-le90_r50_fpn_1x_dota.py",
    "RTMDet-R": "rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py",
    "Rotated FCOS": "rotated_fcos/rotated-fcos-le90_r50_fpn_1x_dota.py",
    "Rotated ATSS": "rotated_atss/rotated-atss-le90_r50_fpn_1x_dota.py",
    "Rotated RetinaNet": "rotated_retinanet/rotated-retinanet-rbox-le90_r50_fpn_1x_dota.py",
}
WIDTH = 32
SMALL = {
    **dict.fromkeys(("in_channels", "out_channels", "feat_channels", "fc_out_channels"), WIDTH),
    "stacked_convs": 1,
    "num": 16,
    "score_thr": 0.0,  # Random weights pass no threshold.
    "nms_pre": 20,
    "max_per_img": 20,
}


def shrinking_options(path):
    """Dotted keys for a narrow network with few boxes, which downloads nothing."""
    model = Config.fromfile(path).model
    options = {key: SMALL[name] for key, name in numeric_settings(model, "model") if name in SMALL}
    options["model.backbone.init_cfg"] = None
    if model.backbone.type == "mmdet.ResNet":
        options["model.backbone.depth"] = 18
        options["model.backbone.base_channels"] = options["model.backbone.stem_channels"] = 8
        options["model.neck.in_channels"] = [8, 16, 32, 64]
    else:
        options["model.backbone.widen_factor"] = 0.125
        options["model.neck.in_channels"] = [32, 64, 128]
        options["model.bbox_head.exp_on_reg"] = True  # Or random weights give no positive sides.
    return options


def numeric_settings(node, path):
    for name, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from numeric_settings(value, f"{path}.{name}")
        elif isinstance(value, int | float):
            yield f"{path}.{name}", name
