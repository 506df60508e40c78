"""What both generators draw on."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from gwd_ssc.io.files import atomic_write


def smooth_noise(rng: np.random.Generator, size: int, cells: int) -> np.ndarray:
    """(size, size) values in about [-1, 1] that change over 1 / `cells` of the picture."""
    coarse = Image.fromarray(rng.uniform(-1, 1, (cells, cells)).astype(np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))


def has_room(outline: np.ndarray, taken: list[np.ndarray], size: int) -> bool:
    """Whether the outline lies in the picture and clear of the others."""
    shape = shapely.Polygon(outline)
    inside = outline.min() >= 1 and outline.max() <= size - 1
    return bool(inside) and all(shape.distance(shapely.Polygon(other)) > 3 for other in taken)


def save(pixels: np.ndarray, path: Path, rng: np.random.Generator) -> None:
    """Write (H, W, 3) values with a sensor's noise."""
    noisy = (pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
    with atomic_write(path) as temporary:
        Image.fromarray(noisy).save(temporary, quality=95)
