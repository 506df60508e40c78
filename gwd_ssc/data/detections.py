"""What a detector found in one image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gwd_ssc.data.fields import MAX_MAGNITUDE
from gwd_ssc.errors import UserError


@dataclass
class Detections:
    """The detections of one image.

    Attributes:
        polygons: (K, 2) arrays of pixels, or one (N, K, 2) array.
        scores: (N,), or None for a submission that has none.
        labels: One class name a polygon. Text protocols do not read them.
    """

    polygons: list[np.ndarray] | np.ndarray = field(default_factory=list)
    scores: np.ndarray | None = None
    labels: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.polygons)

    def take(self, indices: Sequence[int] | np.ndarray) -> "Detections":
        chosen = np.asarray(indices, dtype=np.intp)
        polygons = self.polygons
        return Detections(
            polygons[chosen] if isinstance(polygons, np.ndarray) else [polygons[i] for i in chosen],
            None if self.scores is None else np.asarray(self.scores, dtype=np.float64)[chosen],
            [self.labels[index] for index in chosen.tolist()] if self.labels else [],
        )

    def ranked(self) -> "Detections":
        """By falling score. Ties, and detections without scores, keep their order."""
        if self.scores is None:
            return self
        return self.take(np.argsort(-np.asarray(self.scores), kind="stable"))

    def scores_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.scores is None else np.asarray(self.scores, np.float64)


def concatenate(parts: Sequence[Detections]) -> Detections:
    shapes = [part.polygons for part in parts if len(part)]
    arrays = [shape for shape in shapes if isinstance(shape, np.ndarray)]
    alike = len(arrays) == len(shapes) and len({array.shape[1] for array in arrays}) == 1
    return Detections(
        np.concatenate(arrays) if alike else [polygon for shape in shapes for polygon in shape],
        np.concatenate([np.zeros(0), *(part.scores_or_ones() for part in parts)]),
        [label for part in parts for label in part.labels],
    )


def validate(detections: Mapping[str, Detections]) -> None:
    """Refuse what would otherwise become a wrong score or a broken submission."""
    for image_id, found in detections.items():
        scores = found.scores_or_ones()
        if len(scores) != len(found) or len(found.labels) not in (0, len(found)):
            raise UserError(f"{image_id}: the polygons, scores and labels differ in number")
        points = found.polygons
        if not isinstance(points, np.ndarray):
            if not all(map(len, points)):
                raise UserError(f"{image_id}: a detection has no points")
            points = np.concatenate(points) if points else np.zeros(0)
        if not (np.isfinite(scores).all() and (np.abs(points) <= MAX_MAGNITUDE).all()):
            raise UserError(f"{image_id}: a detection's score or coordinate is not finite")
