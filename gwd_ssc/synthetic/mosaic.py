"""A GeoTIFF of any size, with aerial scenes at known places on the map."""

from pathlib import Path

import numpy as np

from gwd_ssc.io.files import atomic_write
from gwd_ssc.synthetic.aerial import aerial_scene

CRS, WEST, NORTH, METRES = "EPSG:32631", 500_000.0, 5_800_000.0, 0.5  # In the North Sea.
_SCENE, _CELL, _BLOCK = 160, 1024, 256
_WATER = np.array([25, 65, 95], np.uint8)


def write_mosaic(
    path: Path, side: int, scenes: int, seed: int, sea: bool = False
) -> list[tuple[str, np.ndarray]]:
    """Each object's class and corners, in pixels. Away from the scenes is `sea`, or no data."""
    import rasterio

    rng, cells, objects = np.random.default_rng(seed), side // _CELL, []
    chosen = set(rng.choice(cells**2, scenes, replace=False).tolist())
    storage = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "sparse_ok": True}
    place = {"crs": CRS, "transform": rasterio.Affine(METRES, 0, WEST, 0, -METRES, NORTH)}
    form = {"count": 3, "dtype": "uint8", "nodata": 0, "compress": "deflate", "photometric": "RGB"}
    with (
        atomic_write(path) as temporary,
        rasterio.open(temporary, "w", "GTiff", side, side, **storage, **place, **form) as file,
    ):
        for row, column in np.ndindex(cells + 1, cells + 1):
            top, left = row * _CELL, column * _CELL
            has_scene = column < cells and row * cells + column in chosen
            if max(top, left) >= side or not (has_scene or sea):
                continue
            pixels = np.tile(_WATER, (min(_CELL, side - top), min(_CELL, side - left), 1))
            if has_scene:
                x, y = rng.integers(0, _CELL - _SCENE, 2)
                pixels[y : y + _SCENE, x : x + _SCENE], found = aerial_scene(rng, _SCENE)
                objects += [(kind, np.add(quad, (left + x, top + y))) for kind, quad in found]
            window = (top, top + pixels.shape[0]), (left, left + pixels.shape[1])
            file.write(pixels.transpose(2, 0, 1), window=window)
    return objects
