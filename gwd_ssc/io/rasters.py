"""TIFFs through rasterio: by window, in any depth and number of bands, and on the map."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gwd_ssc.errors import UserError
from gwd_ssc.io.levels import brightest, to_bytes

MAX_RASTER_SIDE = 1 << 20
# Holds a row of tiles of a striped file. GDAL's default grows with the machine's memory.
_CACHE_BYTES = 512 << 20
_PIXELS_AT_ONCE = 1 << 22


class Georeference(NamedTuple):
    """`transform` is an affine map or ground control points, from pixels into `crs`."""

    transform: Any
    crs: Any

    def to_lon_lat(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) pixels as WGS 84 degrees."""
        import rasterio.warp

        if not len(points):
            return points
        x, y = rasterio.transform.xy(self.transform, points[:, 1], points[:, 0], offset="ul")
        return np.column_stack(rasterio.warp.transform(self.crs, "EPSG:4326", x, y))


class Raster:
    """Its red, green and blue bands, or else its first three, or else its first as grey."""

    def __init__(self, path: Path) -> None:
        try:
            import rasterio
        except ImportError:
            raise UserError(f'{path}: this TIFF needs rasterio: pip install ".[geo]"') from None
        self.path = path
        with self._reading(), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            # Any other driver could follow the file's text to other files or to the network.
            self._file = file = rasterio.open(path.resolve(), driver="GTiff")
        self.size: tuple[int, int] = file.width, file.height
        if max(self.size) > MAX_RASTER_SIDE:
            raise UserError(f"{path}: has a side over the limit of {MAX_RASTER_SIDE} pixels")
        points, points_crs = file.gcps
        place = (
            Georeference(points, points_crs) if points else Georeference(file.transform, file.crs)
        )
        on_earth = place.crs and (place.crs.is_geographic or place.crs.is_projected)
        self.georeference = place if on_earth else None
        kinds = [kind.name for kind in file.colorinterp]
        colours = [kinds.index(name) + 1 for name in ("red", "green", "blue") if name in kinds]
        self._bands = colours if len(colours) == 3 else [1, 2, 3] if file.count > 2 else [1]
        self._palette = None
        if kinds[0] == "palette":
            self._palette = np.array(list(file.colormap(1).values()), np.uint8)[:, :3]
        self._top: float | None = None

    def read(self, left: int, top: int, width: int, height: int) -> np.ndarray | None:
        """(H, W, 3) RGB bytes of a window within the image, or None if it holds no data."""
        window = (top, top + height), (left, left + width)
        with self._reading():
            if not self._file.read_masks(self._bands, window=window).any():
                return None
            return self._to_rgb(self._values(window=window))

    def reduced(self, width: int, height: int) -> np.ndarray:
        """The whole image at this size."""
        with self._reading():
            return self._to_rgb(self._values(out_shape=(len(self._bands), height, width)))

    def _values(self, **part: Any) -> np.ndarray:
        if self._file.dtypes[0] == "uint8":
            return self._file.read(self._bands, **part)
        values = self._file.read(self._bands, masked=True, **part).filled(0)
        return np.abs(values) if np.iscomplexobj(values) else values

    def _to_rgb(self, values: np.ndarray) -> np.ndarray:
        if self._palette is not None:
            return self._palette[values[0]]
        if values.dtype != np.uint8:
            values = to_bytes(values, self._brightest())
        return np.dstack([*values] * (3 // len(values)))

    def _brightest(self) -> float:
        if self._top is None:
            width, height = self.size
            rows = max(1, _PIXELS_AT_ONCE // width)
            strips = (((y, min(y + rows, height)), (0, width)) for y in range(0, height, rows))
            self._top = max(brightest(self._values(window=strip)) for strip in strips)
        return self._top

    @contextmanager
    def _reading(self) -> Iterator[None]:
        import rasterio

        try:
            with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
                yield
        except (rasterio.errors.RasterioError, OSError) as error:
            cause = error.__cause__ or error
            raise UserError(f"{self.path}: cannot read the image: {cause}") from None
