"""Which images to take views of."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler
from mmengine.registry import DATA_SAMPLERS

from gwd_ssc.errors import UserError

# The most of an epoch of `samples` that images with no object may take.
_EMPTY_SHARE = 0.2


@DATA_SAMPLERS.register_module()
class CrowdSampler(DefaultSampler):
    """Draws each image by its number of objects, to the `power`.

    A view shows only a few objects, so those of crowded images would otherwise be seen least.

    Args:
        samples: in an epoch, over all ranks. By default there is one for each image.
        class_weights: by class id, what an object counts for.
    """

    def __init__(
        self,
        dataset: Any,
        power: float = 0.75,
        samples: int | None = None,
        class_weights: Sequence[float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dataset, **kwargs)
        classes = dataset.metainfo["classes"]
        if class_weights and len(class_weights) != len(classes):
            raise UserError(f"class_weights needs a number for each of {', '.join(classes)}")
        worth = class_weights or [1] * len(classes)
        by_image = (dataset.get_data_info(index)["instances"] for index in range(len(dataset)))
        counts = np.array([sum(worth[one["bbox_label"]] for one in own) for own in by_image])
        self.weights = np.maximum(counts, 1.0) ** power
        if samples:
            self.num_samples = -(-samples // self.world_size)
            self.total_size = self.num_samples * self.world_size
            is_empty = counts == 0
            allowed = _EMPTY_SHARE / (1 - _EMPTY_SHARE) * self.weights[~is_empty].sum()
            self.weights[is_empty] = min(1, allowed / max(is_empty.sum(), 1))

    def __iter__(self) -> Iterator[int]:
        random, ends = np.random.default_rng([self.seed, self.epoch]), self.weights.cumsum()
        # Evenly spaced, so that each image gets its share to within one.
        marks = (np.arange(self.total_size) + random.random()) * ends[-1] / self.total_size
        drawn = random.permutation(ends.searchsorted(marks))
        return iter(drawn[self.rank :: self.world_size].tolist())
