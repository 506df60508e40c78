"""Training on small views of an image, each turned, scaled and cut in one step."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely
from mmcv.transforms import BaseTransform
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, TRANSFORMS
from mmengine.runner import Runner
from mmrotate.structures import QuadriBoxes

from gwd_ssc.geometry.polygons import regions, warp_matrix
from gwd_ssc.geometry.scales import scale_factor
from gwd_ssc.geometry.windows import MIN_INSIDE, PADDING

_SHRUNK_SHARE = 0.5, 1.0  # Of the view, which an object then spans.


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """Takes the place of `Resize`, on quadrilaterals. Most of an aerial image is background.

    An object keeps its whole outline, and is ignored where 70% or less of it is in view.

    Args:
        size: the side of the square view.
        scale: the size limit that testing uses.
        zoom: the view's scale is that of testing, times or divided by up to this.
        rotate_prob: how often it is turned, by any angle.
        flip_prob: how often it is mirrored, across either axis or both.
        object_prob: how often it is placed on an object, rather than anywhere.
        class_weights: by class id, how likely an object is to be that one.
        shrink_to_fit: zoom out where the view could not hold that object.
    """

    def __init__(
        self,
        size: int,
        scale: Sequence[int],
        zoom: float = 1.0,
        rotate_prob: float = 0.0,
        flip_prob: float = 0.0,
        object_prob: float = 0.8,
        class_weights: Sequence[float] | None = None,
        shrink_to_fit: bool = False,
    ) -> None:
        self.size = size
        self.frame = shapely.box(0, 0, size, size)
        self.scale = sorted(scale)
        self.zoom = zoom
        self.rotate_prob = rotate_prob
        self.flip_prob = flip_prob
        self.object_prob = object_prob
        self.class_weights = None if class_weights is None else np.array(class_weights, float)
        self.shrink_to_fit = shrink_to_fit

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, ignored = results["img"], results["gt_ignore_flags"]
        corners = results["gt_bboxes"].tensor.double().numpy().reshape(-1, 4, 2)
        labels = results["gt_bboxes_labels"][~ignored]
        linear, shift = self._draw(image.shape[1::-1], corners[~ignored], labels)
        corners = corners @ linear.T + shift
        shares = self._shares_in_view(corners)
        kept = np.flatnonzero(shares)
        matrix = warp_matrix(linear, shift)
        shape = self.size, self.size
        results.update(
            img=cv2.warpAffine(image, matrix, shape, borderValue=PADDING[::-1]),
            img_shape=shape,
            gt_bboxes=QuadriBoxes(corners[kept].reshape(-1, 8).astype(np.float32)),
            gt_bboxes_labels=results["gt_bboxes_labels"][kept],
            gt_ignore_flags=ignored[kept] | (shares[kept] <= MIN_INSIDE),
        )
        return results

    def _shares_in_view(self, corners: np.ndarray) -> np.ndarray:
        """Of each object's area. Indexing them, as tiling does, costs more than one view gains."""
        low, high = corners.min(axis=1), corners.max(axis=1)
        whole = ((low >= 0) & (high <= self.size)).all(axis=1)
        cut = ((high > 0) & (low < self.size)).all(axis=1) & ~whole
        shares = whole.astype(np.float64)
        if cut.any():
            shapes = regions(corners[cut])
            shown = shapely.area(shapely.intersection(shapes, self.frame))
            shares[cut] = shown / np.maximum(shapely.area(shapes), np.finfo(float).tiny)
        return shares

    def _draw(
        self, size: tuple[int, int], objects: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """view = linear @ image + shift."""
        # NumPy's global state is the one that MMEngine seeds in each worker.
        uniform = np.random.uniform
        factor = scale_factor(size, self.scale) * self.zoom ** uniform(-1, 1)
        angle = uniform(-np.pi, np.pi) if uniform() < self.rotate_prob else 0
        cos, sin, half = np.cos(angle), np.sin(angle), self.size / 2
        linear = factor * np.array([[cos, -sin], [sin, cos]])
        if uniform() < self.flip_prob:
            linear *= [(-1, 1), (1, -1), (-1, -1)][np.random.randint(3)]
        if len(objects) and uniform() < self.object_prob:
            corners = objects[self._choose_object(labels)] @ linear.T
            extent = np.ptp(corners, axis=0).max()
            if self.shrink_to_fit and extent > self.size:
                shrinking = uniform(*_SHRUNK_SHARE) * self.size / extent
                linear, corners = shrinking * linear, shrinking * corners
            # Anywhere that shows all of it, or as much as fits.
            return linear, uniform(-corners.min(axis=0), self.size - corners.max(axis=0))
        margin = np.minimum(half / factor / 2, np.divide(size, 2))
        return linear, half - linear @ uniform(margin, size - margin)

    def _choose_object(self, labels: np.ndarray) -> int:
        if self.class_weights is None:
            return np.random.randint(len(labels))
        ends = self.class_weights[labels].cumsum()
        return int(ends.searchsorted(np.random.uniform(0, ends[-1])))


@HOOKS.register_module()
class UprightEpochsHook(Hook):
    """Stops `RandomView` turning and mirroring for the last `share` of the epochs.

    Labels often lie a pixel up and left of their objects, from rounding down. Turned views average
    that away, and a pixel is much of a small object's IoU. Workers must not be persistent.
    """

    def __init__(self, share: float = 0.2) -> None:
        self.share = share

    def before_train_epoch(self, runner: Runner) -> None:
        if runner.epoch < round((1 - self.share) * runner.max_epochs):
            return
        dataset = runner.train_dataloader.dataset
        for step in getattr(dataset, "dataset", dataset).pipeline.transforms:
            if isinstance(step, RandomView):
                step.rotate_prob = step.flip_prob = 0
