"""What stock Mask R-CNN needs to detect text with SADA, SSC and mask NMS."""

from gwd_ssc.plugin.text.crop import SADACrop
from gwd_ssc.plugin.text.dataset import SADADataset, SADASampler
from gwd_ssc.plugin.text.deformable import DeformRoIExtractor, FirstLevelRPNHead, ReduceLastLevel
from gwd_ssc.plugin.text.detector import MultiScaleMaskRCNN
from gwd_ssc.plugin.text.loss import SSCMaskLoss
from gwd_ssc.plugin.text.parts import TextPartAssigner, TextPartSampler
from gwd_ssc.plugin.text.roi_align import RoIAlignExtractor
from gwd_ssc.plugin.text.roi_head import TextRoIHead
from gwd_ssc.plugin.text.rotate import RandomRotatePolygons
from gwd_ssc.plugin.text.suppression import BoxNMS, MaskNMS
from gwd_ssc.plugin.text.training import TextRPN

__all__ = [
    "BoxNMS",
    "DeformRoIExtractor",
    "FirstLevelRPNHead",
    "MaskNMS",
    "MultiScaleMaskRCNN",
    "RandomRotatePolygons",
    "ReduceLastLevel",
    "RoIAlignExtractor",
    "SADACrop",
    "SADADataset",
    "SADASampler",
    "SSCMaskLoss",
    "TextPartAssigner",
    "TextPartSampler",
    "TextRPN",
    "TextRoIHead",
]
