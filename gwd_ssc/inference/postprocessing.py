"""From a network's candidates to one detection an object."""

from collections.abc import Sequence

import numpy as np

from gwd_ssc.data.detections import Detections
from gwd_ssc.geometry.boxes import box_corners
from gwd_ssc.geometry.masks import largest_outline, paste_mask
from gwd_ssc.geometry.nms import box_nms, patch_nms, polygon_nms
from gwd_ssc.inference.backend import Candidates
from gwd_ssc.inference.description import TEXT, Description


def to_detections(candidates: Candidates, description: Description) -> Detections:
    """The candidates of all scales, in the image's pixels, as detections by falling score."""
    thresholds = description.thresholds
    polygons: list[np.ndarray] | np.ndarray
    if description.task == TEXT:
        kept, polygons = select_texts(
            candidates, thresholds.overlap, thresholds.overlap_of, thresholds.mask
        )
    else:
        kept = select_objects(candidates, thresholds.overlap)[: thresholds.max_detections]
        polygons = box_corners(candidates.boxes[kept])
    names = [description.classes[label] for label in candidates.labels[kept].tolist()]
    return Detections(polygons, candidates.scores[kept].astype(np.float64), names)


def select_objects(candidates: Candidates, iou_threshold: float) -> np.ndarray:
    """The rotated boxes that NMS within each class keeps, as indices by falling score."""
    order = np.argsort(-candidates.scores, kind="stable")
    corners = box_corners(candidates.boxes[order])
    return order[polygon_nms(corners, candidates.labels[order], iou_threshold)]


def select_texts(
    candidates: Candidates, threshold: float, overlap_of: str, mask_threshold: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The texts that NMS keeps, as indices by falling score, and the outline of each."""
    boxes, probs = candidates.boxes, candidates.mask_probs
    assert probs is not None
    has_mask = (probs > mask_threshold).any(axis=(1, 2))
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    order = np.argsort(-candidates.scores, kind="stable")
    order = order[(has_mask & has_area)[order]]
    corners: Sequence[list[float]] = boxes.tolist()
    if overlap_of == "boxes":
        stays = box_nms(boxes[order], threshold)
    else:
        patches = [paste_mask(probs[row], corners[row], mask_threshold) for row in order]
        stays = patch_nms(patches, threshold, overlap_of)
    kept = order[stays]
    return kept, [largest_outline(probs[row], corners[row], mask_threshold) for row in kept]
