"""The names that DOTA's devkit, MMRotate and Ultralytics give to tiles."""

import re

from gwd_ssc.data.records import Tile

_TILE_NAME = re.compile(r"(.+)__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
_MAX_SCALE = 16  # DOTA's devkit puts the scale where the others put the size.


def parse_tile_name(name: str) -> tuple[Tile | None, float | None]:
    """The tile that `<id>__<n>__<left>___<top>` names, and its size if `n` is one."""
    match = _TILE_NAME.fullmatch(name)
    if not match or not float(match[2]):
        return None, None
    n = float(match[2])
    scale, size = (n, None) if n <= _MAX_SCALE else (1.0, n)
    return Tile(match[1], int(match[3]), int(match[4]), scale), size
