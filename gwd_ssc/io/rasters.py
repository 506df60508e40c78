"""Images through GDAL: by window, in any depth and number of bands."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.errors import UserError
from gwd_ssc.io import gdal, levels
from gwd_ssc.io.georeference import Georeference, read_georeference
from gwd_ssc.io.headers import Header, read_header
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule
from gwd_ssc.io.sidecars import beside_sidecars, find_mask

MAX_RASTER_SIDE = 1 << 20


class Raster:
    """An image as it is stored, whatever its orientation tag says.

    Unless `rule` chooses, it shows its red, green and blue bands, or else its first three, or else
    its first as grey.
    """

    def __init__(self, image: Path | Header, rule: PixelRule = DEFAULT_RULE) -> None:
        self._header = header = image if isinstance(image, Header) else read_header(image)
        self._file = file = gdal.open_pixels(header)
        self.path = header.path
        self.size: tuple[int, int] = file.width, file.height
        if max(self.size) > MAX_RASTER_SIDE:
            raise UserError(f"{header}: has a side over the limit of {MAX_RASTER_SIDE} pixels")
        with gdal.open_metadata(header) as metadata:
            kinds = [kind.name for kind in metadata.colorinterp]
            no_data = metadata.nodatavals
            colours = metadata.colormap(1) if kinds[0] == "palette" else None
        self._is_deep = file.dtypes[0] != "uint8" and colours is None
        self._given_limits = rule.limits if self._is_deep else rule.byte_limits
        self._palette = None
        if colours:
            shown = np.subtract(rule.bands_of(header, 3), 1)
            self._palette = np.array(list(colours.values()), np.uint8)[:, shown]
        self._bands = [1] if colours else _choose_bands(kinds, rule, header)
        self._no_data = [no_data[band - 1] for band in self._bands]
        alpha = kinds.index("alpha") + 1 if "alpha" in kinds else None
        self._alpha = None if alpha in self._bands else alpha
        self._is_mapped = header.is_mapped()
        self._mask = self._open_mask()

    @cached_property
    def georeference(self) -> Georeference | None:
        return read_georeference(self._header)

    def read(self, left: int, top: int, width: int, height: int) -> np.ndarray | None:
        """(H, W, 3) RGB bytes of a window within the image, or None if it holds no data."""
        with gdal.reading(self._header):
            values, valid, opacity = self._read(window=((top, top + height), (left, left + width)))
            return self._to_rgb(values, valid, opacity) if valid.any() else None

    def reduced(self, width: int, height: int) -> np.ndarray:
        """The whole image at this size."""
        pixels = np.empty((height, width, 3), np.uint8)
        rows_to_one = self.size[1] / height
        with gdal.reading(self._header):
            for top, bottom in levels.row_ranges(width, height):
                rows = round(top * rows_to_one, 6), round(bottom * rows_to_one, 6)
                strip = self._read(
                    window=(rows, (0, self.size[0])), out_shape=(bottom - top, width)
                )
                pixels[top:bottom] = self._to_rgb(*strip)
        return pixels

    def _read(self, **part: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """(bands, H, W) values, which of them are data, and any (H, W) alpha."""
        values = self._file.read(self._bands, **part)
        if np.iscomplexobj(values):
            values = np.abs(values)
        valid = levels.is_measured(values)
        for band, band_is_valid, no_data in zip(values, valid, self._no_data, strict=True):
            if no_data is not None:
                # Against a float, NumPy would first widen every whole number.
                is_whole = band.dtype.kind != "f" and no_data.is_integer()
                band_is_valid &= band != (int(no_data) if is_whole else no_data)
        opacity = self._file.read(self._alpha, **part) if self._alpha else None
        if opacity is not None:
            valid &= opacity > 0
        if self._mask:
            valid &= self._mask(1, **part) > 0
        return values, valid, opacity

    def _to_rgb(
        self, values: np.ndarray, valid: np.ndarray, opacity: np.ndarray | None
    ) -> np.ndarray:
        if self._palette is not None:
            values = self._palette[values[0]].transpose(2, 0, 1)
        if self._is_deep:
            values = levels.stretch(values, valid, self._limits)
        elif self._given_limits:
            # Here no-data keeps its value: where that is 255, so is every white roof.
            values = levels.stretch(values, np.array(True), self._given_limits)
        pixels = np.dstack([*values] * (3 // len(values)))
        if opacity is None:
            return pixels
        if self._is_deep and not self._is_mapped:
            opacity = levels.stretch(opacity, opacity > 0, (0, self._opaque))
        return levels.lay_on_ground(pixels, opacity, self._is_mapped)

    @cached_property
    def _limits(self) -> levels.Limits:
        strips = (self._read(window=window) for window in self._strips())
        # Pixel by pixel, as an array is, so that both give one sample.
        parts = (np.moveaxis(values, 0, 2)[np.moveaxis(valid, 0, 2)] for values, valid, _ in strips)
        return self._given_limits or levels.find_limits(parts)

    @cached_property
    def _opaque(self) -> float:
        """The highest alpha, since 12 bits in 16 never reach the type's."""
        strips = (self._file.read(self._alpha, window=window) for window in self._strips())
        return max(float(strip.max()) for strip in strips) or 1

    def _strips(self) -> list[tuple[tuple[int, int], tuple[int, int]]]:
        return [(rows, (0, self.size[0])) for rows in levels.row_ranges(*self.size)]

    def _open_mask(self) -> Any:
        """The function that reads the mask within the file or beside it, if there is one."""
        with gdal.reading(self._header):
            flags = [flag.name for flag in self._file.mask_flag_enums[0]]
        if flags == ["per_dataset"]:
            return self._file.read_masks
        path = None if self._header.page else find_mask(beside_sidecars(self.path))
        if path is None:
            return None
        mask = gdal.open_pixels(Header(path, driver="GTiff"))
        if mask.shape != self._file.shape:
            raise UserError(f"{path}: is not of its image's size")
        return mask.read


def _choose_bands(kinds: list[str], rule: PixelRule, header: Header) -> list[int]:
    colours = [kinds.index(name) + 1 for name in ("red", "green", "blue") if name in kinds]
    if rule.bands is None and len(colours) == 3:
        return colours
    return rule.bands_of(header, len(kinds))
