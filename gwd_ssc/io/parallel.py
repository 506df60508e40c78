"""Work on many images at once. Pillow releases the interpreter lock, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

_MAX_WORKERS = 8  # Each holds a whole decoded image, which can be gigabytes.


def map_images(
    work: Callable[[T], R], images: Sequence[T], title: str, workers: int | None = None
) -> list[R]:
    """`work` on each image, with a progress bar if it takes over a second."""
    pool = ThreadPoolExecutor(workers or min(os.cpu_count() or 1, _MAX_WORKERS))
    try:
        return list(tqdm(pool.map(work, images), title, len(images), unit="image", delay=1))
    finally:
        pool.shutdown(cancel_futures=True)  # An interrupt waits only for the images in hand.
