"""What stock RetinaNet and R3Det heads need to train with GWD."""

from gwd_ssc.plugin.oriented.anchors import RotatedAnchorGenerator
from gwd_ssc.plugin.oriented.coder import GaussianBoxCoder
from gwd_ssc.plugin.oriented.detectors import R3Det, RotatedRetinaNet
from gwd_ssc.plugin.oriented.focal import SparseFocalLoss
from gwd_ssc.plugin.oriented.heads import (
    SparseR3Head,
    SparseR3RefineHead,
    SparseRetinaHead,
)
from gwd_ssc.plugin.oriented.loss import GWDLoss
from gwd_ssc.plugin.oriented.refinement import FeatureRefinement
from gwd_ssc.plugin.oriented.sampler import CrowdSampler
from gwd_ssc.plugin.oriented.shared_head import SharedRetinaHead
from gwd_ssc.plugin.oriented.view import RandomView, UprightEpochsHook

__all__ = [
    "CrowdSampler",
    "FeatureRefinement",
    "GWDLoss",
    "GaussianBoxCoder",
    "R3Det",
    "RandomView",
    "RotatedAnchorGenerator",
    "RotatedRetinaNet",
    "SharedRetinaHead",
    "SparseFocalLoss",
    "SparseR3Head",
    "SparseR3RefineHead",
    "SparseRetinaHead",
    "UprightEpochsHook",
]
