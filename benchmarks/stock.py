"""One of our model configs, written with stock parts alone. The weights fit both."""

from typing import Any

from gwd_ssc.settings import sections_with

RENAMED = {
    "RotatedRetinaNet": "mmdet.RetinaNet",
    "R3Det": "RefineSingleStageDetector",
    "SparseRetinaHead": "mmdet.RetinaHead",
    "SparseR3Head": "R3Head",
    "SparseR3RefineHead": "R3RefineHead",
    "SparseFocalLoss": "mmdet.FocalLoss",
    "FeatureRefinement": "FRM",
    "MultiScaleMaskRCNN": "MaskRCNN",
    "TextRoIHead": "StandardRoIHead",
    "RoIAlignExtractor": "SingleRoIExtractor",
    "TextPartSampler": "RandomSampler",
    "SparseMaxIoUAssigner": "mmdet.MaxIoUAssigner",
    "TextPartAssigner": "mmdet.MaxIoUAssigner",
    "GWDLoss": "GDLoss",
    "SSCMaskLoss": "CrossEntropyLoss",
}
OURS_ONLY = ("test_scales", "postprocessor", "shape", "shape_weight", "window", "transposed")


def use_stock_parts(model: Any) -> None:
    rotated = "rpn_head" not in model
    if rotated:
        model.test_cfg.nms.type = "nms_rotated"
        model.test_cfg.update(nms_pre=2000, max_per_img=2000)  # Stock heads need a limit.
    else:
        model.test_cfg.rcnn.mask_thr_binary = 0.5
        model.roi_head.mask_head.loss_mask.use_mask = True
    for part in list(sections_with(model, "type")):
        kind = part["type"] = RENAMED.get(part["type"], part["type"])
        for key in OURS_ONLY:
            part.pop(key, None)
        if kind == "mmdet.MaxIoUAssigner" and rotated:
            overlaps = "FakeRBboxOverlaps2D" if part.pop("horizontal") else "RBboxOverlaps2D"
            part["iou_calculator"] = {"type": overlaps}
        elif kind == "GDLoss":  # The form that both have.
            part.update(loss_type="gwd", fun="log1p", tau=0.0, normalize=True)
        elif kind == "SingleRoIExtractor":
            part["roi_layer"]["type"] = "RoIAlign"
        elif kind == "RandomSampler":
            part.setdefault("add_gt_as_proposals", False)


def use_common_loss(model: Any) -> None:
    for part in sections_with(model, "type"):
        if part["type"] == "GWDLoss":
            part.update(fun="log", tau=None, normalize=True)
