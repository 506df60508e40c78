"""The sizes to which images are scaled."""

from collections.abc import Sequence
from typing import Any

from gwd_ssc.errors import UserError

MAX_SCALE_SIDE = 16384

Scale = Sequence[float]  # Limits on the short side and on the long side, in either order.
Size = tuple[int, int]  # Width, height.


def scale_factor(image_size: Sequence[float], scale: Scale) -> float:
    """The largest factor that keeps the image within `scale`: (short side, long side)."""
    return min(min(scale) / min(image_size), max(scale) / max(image_size))


def scaled_size(image_size: Size, factor: float) -> Size:
    return max(1, round(image_size[0] * factor)), max(1, round(image_size[1] * factor))


def check_scales(scales: Any) -> None:
    """Refuse anything but a list of scales."""
    if not (isinstance(scales, list | tuple) and all(map(_is_scale, scales))):
        raise UserError(
            f"scales must be [(short, long), ...], from 1 to {MAX_SCALE_SIDE}: got {scales}"
        )


def _is_scale(scale: Any) -> bool:
    if not isinstance(scale, list | tuple) or len(scale) != 2:
        return False
    return all(isinstance(side, int | float) and 1 <= side <= MAX_SCALE_SIDE for side in scale)
