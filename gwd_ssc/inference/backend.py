"""What runs a network: a batch of images in, candidates out."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gwd_ssc.geometry.scales import Size


class Candidates(NamedTuple):
    """What a network finds in one image, before duplicates are removed.

    Attributes:
        boxes: (N, 5) rotated boxes or, for text, (N, 4) upright ones.
        labels: (N,) class ids.
        mask_probs: for text, (N, d, d) probabilities that span the boxes.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    mask_probs: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Candidates":
        mask_probs = None if self.mask_probs is None else self.mask_probs[rows]
        return Candidates(self.boxes[rows], self.scores[rows], self.labels[rows], mask_probs)


def concatenate_candidates(parts: Sequence[Candidates]) -> Candidates:
    masks = [part.mask_probs for part in parts if part.mask_probs is not None]
    return Candidates(
        boxes=np.concatenate([part.boxes for part in parts]),
        scores=np.concatenate([part.scores for part in parts]),
        labels=np.concatenate([part.labels for part in parts]),
        mask_probs=np.concatenate(masks) if masks else None,
    )


class Backend(Protocol):
    """`batch_pixels` is how many pixels it is best given at once."""

    batch_pixels: int

    def __call__(self, batch: np.ndarray, size: Size) -> list[Candidates]:
        """From normalised (B, 3, H, W) images that were `size` before they were padded."""
