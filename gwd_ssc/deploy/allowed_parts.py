"""What a model file may ask for. Its settings are data from a stranger, unlike a config.

MMEngine imports any `type` that it does not know, `init_cfg` downloads, and mmcv evaluates the
type of an NMS. So only known parts are built, and no stored string gets to any of those.
"""

import re
from typing import Any

import mmcv.ops
from mmengine.registry import MODELS, TASK_UTILS

SCOPES = ("mmdet", "mmrotate")

# Stock parts whose arguments name no file, address or code.
_STOCK = {
    *("RetinaNet", "RefineSingleStageDetector", "MaskRCNN", "RTMDet", "DetDataPreprocessor"),
    *("FasterRCNN", "CascadeRCNN", "FCOS", "ATSS"),
    *("ResNet", "ResNetV1d", "ResNeXt", "CSPNeXt", "FPN", "PAFPN", "CSPNeXtPAFPN"),
    *("RetinaHead", "RotatedRetinaHead", "R3Head", "R3RefineHead", "FRM"),
    *("RotatedRTMDetHead", "RotatedRTMDetSepBNHead"),
    *("RPNHead", "Shared2FCBBoxHead", "ConvFCBBoxHead", "FCNMaskHead"),
    *("S2AHead", "S2ARefineHead", "AlignConv", "RotatedFCOSHead", "RotatedATSSHead"),
    *("AngleBranchRetinaHead", "OrientedRPNHead", "StandardRoIHead", "CascadeRoIHead"),
    *("RotatedShared2FCBBoxHead", "Linear"),
    *("SingleRoIExtractor", "RoIAlign", "RotatedSingleRoIExtractor", "RoIAlignRotated"),
    *("MidpointOffsetCoder", "CSLCoder", "PSCCoder", "IoULoss", "KFLoss", "SmoothFocalLoss"),
    *("AnchorGenerator", "FakeRotatedAnchorGenerator", "PseudoRotatedAnchorGenerator"),
    *("MlvlPointGenerator", "DistanceAnglePointCoder", "PseudoAngleCoder"),
    *("DeltaXYWHBBoxCoder", "DeltaXYWHTRBBoxCoder", "DeltaXYWHTHBBoxCoder"),
    "DeltaXYWHHBBoxCoder",
    *("CrossEntropyLoss", "FocalLoss", "QualityFocalLoss", "L1Loss", "SmoothL1Loss"),
    *("GDLoss", "GDLoss_v1", "RotatedIoULoss"),
    *("BN", "SyncBN", "GN", "ReLU", "SiLU", "DCN", "DCNv2"),
}
_NMS = {"nms": mmcv.ops.nms, "nms_rotated": mmcv.ops.nms_rotated, "soft_nms": mmcv.ops.soft_nms}


def vetted(node: Any, key: str = "") -> Any:
    """A copy of stored settings that is safe to build, or a `ValueError` that names the fault."""
    if isinstance(node, dict):
        if "_scope_" in node:
            raise ValueError("a _scope_")
        if key == "nms" and "type" in node:
            if node["type"] not in list(_NMS):
                raise ValueError(f"the NMS {node['type']!r}")
            rest = {name: value for name, value in node.items() if name != "type"}
            return {**vetted(rest), "type": _NMS[node["type"]]}
        return {name: vetted(value, name) for name, value in node.items()}
    if key == "type":
        if not (isinstance(node, str) and _is_known(node)):
            raise ValueError(f"the type {node!r}")
    elif isinstance(node, list | tuple):
        return [vetted(item) for item in node]
    elif isinstance(node, str) and (node in ("type", "_scope_") or not re.fullmatch(r"\w*", node)):
        raise ValueError(f"{key or 'the value'} {node!r}")
    return node


def _is_known(name: str) -> bool:
    scope, dot, bare = name.rpartition(".")
    if dot and scope not in SCOPES:
        return False
    classes = [registry.module_dict.get(bare) for registry in (MODELS, TASK_UTILS)]
    return bare in _STOCK or any(c and c.__module__.startswith("gwd_ssc.") for c in classes)
