"""Which values of an image become which bytes. Training and prediction share this one rule."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gwd_ssc.errors import UserError

Limits = tuple[float, float]

_CLIPPED = 0.1  # Percent, at each end.
_LARGEST_GLINT = 2  # Percent.
_SAMPLE_SIZE = 1 << 20
_PIXELS_AT_ONCE = 1 << 22
# Files often mark missing data by one of these, or by a float's extreme, without declaring it.
_FILL_VALUES, _LARGEST_VALUE = (-9999, -32768), 1e30


class PixelRule(NamedTuple):
    """The user's choices. None leaves each to the image.

    Attributes:
        bands: one band for grey, or three for red, green and blue, counted from 1.
        limits: the values that become black and white.
    """

    bands: tuple[int, ...] | None = None
    limits: Limits | None = None

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any] | None) -> "PixelRule":
        """The rule that the setting `pixels=dict(bands=..., limits=...)` gives."""
        if settings is None:
            return cls()
        if not isinstance(settings, Mapping):
            raise UserError(f"pixels should be dict(bands=..., limits=...), not {settings!r}")
        for key in settings:
            if key not in cls._fields:
                raise UserError(f"there is no pixels.{key}, only pixels.bands and pixels.limits")
        return cls(_checked_bands(settings.get("bands")), _checked_limits(settings.get("limits")))

    def bands_of(self, image: object, count: int) -> list[int]:
        """Those chosen among the `count` bands of `image`: by default the first three, or one."""
        if self.bands is None:
            return [1, 2, 3] if count > 2 else [1]
        if max(self.bands) > count:
            raise UserError(
                f"{image}: pixels.bands asks for band {max(self.bands)}, but it has only {count}"
            )
        return list(self.bands)

    @property
    def byte_limits(self) -> Limits | None:
        """The limits, unless they are plainly for deeper images and would blank an 8-bit one."""
        if self.limits is None:
            return None
        black, white = self.limits
        return self.limits if black >= 0 and black + 1 < white <= 255 else None


DEFAULT_RULE = PixelRule()


def row_ranges(width: int, height: int) -> list[tuple[int, int]]:
    """The first and the past-the-end row of strips that are small enough to hold as floats."""
    rows = max(1, _PIXELS_AT_ONCE // width)
    return [(top, min(top + rows, height)) for top in range(0, height, rows)]


def is_measured(values: np.ndarray) -> np.ndarray:
    """False for what is not finite, and for the usual fill values."""
    if values.dtype.kind == "u":
        return np.ones(values.shape, dtype=bool)
    measured = (values != _FILL_VALUES[0]) & (values != _FILL_VALUES[1])
    if values.dtype.kind == "f":
        measured &= np.abs(values) < np.float32(_LARGEST_VALUE)
        measured &= np.isfinite(values)
    return measured


def find_limits(parts: Iterable[np.ndarray]) -> Limits:
    """The values that become black and white, from all of a scene's valid values in flat parts.

    They are the 0.1 and 99.9 percentiles. What is over twice as far from black as the 98th
    percentile is a glint, and does not count.
    """
    sample, lowest, highest = _sample(parts)
    if not len(sample):
        return 0, 1
    black, bright = np.percentile(sample, [_CLIPPED, 100 - _LARGEST_GLINT])
    without_glints = sample[sample <= bright + (bright - black)]
    white = np.percentile(without_glints, 100 - _CLIPPED)
    if black < white:
        return float(black), float(white)
    if lowest < highest:  # A few marks on a flat ground.
        return lowest, highest
    return (0, highest) if highest > 0 else (highest, highest + 1)


def stretch(values: np.ndarray, valid: np.ndarray, limits: Limits) -> np.ndarray:
    """`values` as bytes, linearly between the limits. What is not `valid` is black."""
    black, white = limits
    levels = np.full(values.shape, black, dtype=np.result_type(values.dtype, np.float32))
    np.copyto(levels, values, where=valid)
    levels.clip(black, white, out=levels)
    levels -= black
    levels *= 255 / (white - black)
    return levels.round(out=levels).astype(np.uint8)


def to_bytes(values: np.ndarray, rule: PixelRule, shown: np.ndarray | None = None) -> np.ndarray:
    """A whole (H, W, bands) image as bytes. Pixels that are not `shown` do not set the limits."""
    limits = rule.byte_limits if values.dtype == np.uint8 else rule.limits
    if values.dtype == np.uint8 and limits is None:
        return values
    valid = is_measured(values)
    if shown is not None:
        valid &= shown[..., None]
    height, width = values.shape[:2]
    strips = [slice(*rows) for rows in row_ranges(width, height)]
    limits = limits or find_limits(values[strip][valid[strip]] for strip in strips)
    return np.concatenate([stretch(values[strip], valid[strip], limits) for strip in strips])


def lay_on_ground(pixels: np.ndarray, opacity: np.ndarray, mapped: bool) -> np.ndarray:
    """(H, W, bands) bytes on white, by (H, W) opacities up to 255.

    In a `mapped` image what is clear is no-data, so black, and the rest is left alone: many files
    call their near-infrared band alpha.
    """
    opacity = opacity[..., None]
    if mapped:
        return pixels * (opacity > 0)
    ink = (255 - pixels).astype(np.uint16) * opacity
    return (255 - (ink + 127) // 255).astype(np.uint8)


def _sample(parts: Iterable[np.ndarray]) -> tuple[np.ndarray, float, float]:
    """An evenly spread sample of bounded size, and the lowest and highest value of all."""
    sample, step = np.zeros(0), 1
    lowest, highest = math.inf, -math.inf
    for part in parts:
        if not len(part):
            continue
        lowest, highest = min(lowest, float(part.min())), max(highest, float(part.max()))
        while len(sample) + len(part) // step > _SAMPLE_SIZE:
            # Five shares no factor with three bands, nor with a width that is a power of two.
            sample, step = sample[::5], step * 5
        sample = np.concatenate([sample, part[::step]])
    return sample, lowest, highest


def _checked_bands(given: Any) -> tuple[int, ...] | None:
    if given is None:
        return None
    bands = tuple(given) if isinstance(given, list | tuple) else (given,)
    if len(bands) not in (1, 3) or not all(type(band) is int and band > 0 for band in bands):
        raise UserError(
            f"pixels.bands should be one band or three, counted from 1, as in 4,3,2: not {given!r}"
        )
    return bands


def _checked_limits(given: Any) -> Limits | None:
    if given is None:
        return None
    is_pair = isinstance(given, list | tuple) and len(given) == 2
    if is_pair and all(isinstance(limit, int | float) for limit in given):
        black, white = given
        if -_LARGEST_VALUE < black < white < _LARGEST_VALUE:
            return float(black), float(white)
    raise UserError(
        f"pixels.limits should be the values of black, then of white, as in 0,3000: not {given!r}"
    )
