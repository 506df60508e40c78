"""Which images to take views of."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler
from mmengine.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class CrowdSampler(DefaultSampler):
    """Draws each image by its number of objects, to the `power`. An epoch keeps its length.

    A view shows only a few objects, so those of crowded images would otherwise be seen least.
    """

    def __init__(self, dataset: Any, power: float = 0.75, **kwargs: Any) -> None:
        super().__init__(dataset, **kwargs)
        counts = [len(dataset.get_data_info(index)["instances"]) for index in range(len(dataset))]
        self.weights = np.maximum(counts, 1) ** power

    def __iter__(self) -> Iterator[int]:
        random, ends = np.random.default_rng([self.seed, self.epoch]), self.weights.cumsum()
        # Evenly spaced, so that each image gets its share to within one.
        marks = (np.arange(self.total_size) + random.random()) * ends[-1] / self.total_size
        drawn = random.permutation(ends.searchsorted(marks))
        return iter(drawn[self.rank :: self.world_size].tolist())
