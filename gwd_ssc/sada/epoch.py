"""An epoch of crops: which ones, and in what order on each rank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwd_ssc.geometry.scales import Size, scaled_size
from gwd_ssc.sada.crops import positive_crops
from gwd_ssc.sada.pyramid import Pyramid

_ATTEMPTS = 4


class Crop(NamedTuple):
    image: int
    level: int
    x: int
    y: int


class CropPlan:
    """The positive crops of every epoch, as a pure function of (epoch, slot).

    Schedules and ranks need epochs of one length, so the first draw fixes how many crops each
    image gets at each level. A later draw is used only if it covers the texts with that many.
    An image with no text that counts gets one crop at the coarsest level.

    Args:
        images: each image's size and the (N, 4) boxes of the texts that count.
    """

    def __init__(
        self, pyramid: Pyramid, images: Sequence[tuple[Size, np.ndarray]], seed: int = 0
    ) -> None:
        self.pyramid, self.images, self.seed = pyramid, images, seed
        self.levels = len(pyramid.scales)
        counts = [len(self.draw(*divmod(k, self.levels))) for k in range(len(images) * self.levels)]
        self._starts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def crop(self, epoch: int, slot: int) -> Crop:
        group = int(np.searchsorted(self._starts, slot, side="right")) - 1
        image, level = divmod(group, self.levels)
        first, end = self._starts[group : group + 2]
        numbers = [*range(epoch * _ATTEMPTS, (epoch + 1) * _ATTEMPTS), 0]
        draws = (self.draw(image, level, number) for number in numbers)
        crops = next(crops for crops in draws if len(crops) <= end - first)
        return Crop(image, level, *crops[(slot - first) % len(crops)].tolist())

    def random_crop(self, epoch: int, slot: int) -> Crop:
        """Anywhere in any image at any level, with no regard to its texts."""
        rng = np.random.default_rng([self.seed, epoch, slot])
        image, level = int(rng.integers(len(self.images))), int(rng.integers(self.levels))
        size, _ = self.images[image]
        scaled = scaled_size(size, self.pyramid.factors(size)[level])
        room = np.maximum(np.subtract(scaled, self.pyramid.crop_size), 0)
        return Crop(image, level, *rng.integers(room + 1).tolist())

    def crops_of(self, image: int, epoch: int) -> list[Crop]:
        first, end = self._starts[[image * self.levels, (image + 1) * self.levels]]
        return [self.crop(epoch, slot) for slot in range(first, end)]

    def draw(self, image: int, level: int, number: int = 0) -> np.ndarray:
        rng = np.random.default_rng([self.seed, image, level, number])
        size, boxes = self.images[image]
        if not len(boxes):
            return np.zeros((int(level == self.levels - 1), 2), dtype=np.int64)
        return positive_crops(self.pyramid, level, boxes, size, rng)


def rank_order(
    positives: int, negatives: int, seed: Sequence[int], rank: int, ranks: int
) -> np.ndarray:
    """One rank's slots for an epoch. Slots from `positives` up are negative crops.

    All ranks get the same number of each kind, by repeating a few slots, and the negatives are
    spread evenly so that every batch has its share.
    """
    rng = np.random.default_rng(seed)
    shares, times = [], []
    for first, count in ((0, positives), (positives, negatives)):
        each = -(-count // ranks)
        shares.append(np.resize(first + rng.permutation(count), each * ranks)[rank::ranks])
        times.append((np.arange(each) + 0.5) / max(each, 1))
    return np.concatenate(shares)[np.argsort(np.concatenate(times), kind="stable")]
