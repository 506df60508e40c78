"""What a model is shown of a scene: all of it, or tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gwd_ssc.data import Record, Tile
from gwd_ssc.data.tiling import PADDING
from gwd_ssc.deploy.loading import Trained
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import scale_factor
from gwd_ssc.geometry.windows import tile_windows
from gwd_ssc.inference.scenes import Scene

WHOLE = "whole"
# An image this much longer than any that the model trained on is a scene, not one more of them.
_LARGER = 1.5
# Text in a photo grows with the camera's resolution, so no photo should be tiled.
_LARGEST_PHOTO = 8192
_SMALLEST_TILE, _LARGEST_TILE = 32, 16384


@dataclass(frozen=True)
class Tiling:
    """Images with a side longer than `above` are cut, as by `gwd_ssc.data.tile_split`."""

    sizes: Sequence[int]
    overlap: int | Sequence[int]
    above: float = 0

    @classmethod
    def of(cls, model: Trained) -> "Tiling":
        """The model's own, or else tiles in which objects are as large as in its training."""
        if given := model.settings.get("tiling"):
            sizes = np.ravel(given.get("sizes", 0))
            if not (
                sizes.dtype.kind == "i"
                and _SMALLEST_TILE <= sizes.min() <= sizes.max() <= _LARGEST_TILE
            ):
                raise UserError(
                    f"tiling.sizes must be from {_SMALLEST_TILE} to {_LARGEST_TILE} pixels"
                )
            return cls(sizes.tolist(), given.get("overlap", (sizes // 4).tolist()))
        scale = model.scale
        seen = model.settings.get("image_sizes") or {"median": scale, "longest": 2 * max(scale)}
        side = max(_SMALLEST_TILE, round(min(scale) / scale_factor(seen["median"], scale)))
        above = max(_LARGER * seen["longest"], _LARGEST_PHOTO if model.finds_text else 0)
        return cls([side], side // 4, above)

    def count(self, size: tuple[int, int]) -> int:
        return len(tile_windows(size, self.sizes, self.overlap)) if max(size) > self.above else 1

    def views(self, scene: Scene) -> Iterator[tuple[Record, np.ndarray | None]]:
        """Where each view lies, and its pixels unless it holds no data."""
        width, height = scene.size
        if max(scene.size) <= self.above:
            yield Record(WHOLE), scene.read(0, 0, width, height)
            return
        for window in tile_windows(scene.size, self.sizes, self.overlap):
            size, left, top = window
            pixels = scene.read(left, top, min(size, width - left), min(size, height - top))
            place = Record(window.name, tile=Tile(WHOLE, left, top), seams=window.seams(scene.size))
            yield place, None if pixels is None else _padded(pixels, size)


def _padded(pixels: np.ndarray, size: int) -> np.ndarray:
    """Always a copy, so that a waiting tile does not keep its whole scene in memory."""
    if pixels.shape[:2] == (size, size):
        return pixels.copy()
    tile = np.full((size, size, 3), PADDING, dtype=np.uint8)
    tile[: pixels.shape[0], : pixels.shape[1]] = pixels
    return tile
