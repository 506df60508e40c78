"""Cutting large images into tiles.

Only pixels are cached. A tile's labels are worked out on every call, so they cannot go stale.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from gwd_ssc.data.records import Record, Split, Tile
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.windows import MIN_INSIDE, PADDING, Window, shares_inside, tile_windows
from gwd_ssc.io.files import atomic_write
from gwd_ssc.io.images import decode, image_size
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule

_STAMP = "source.txt"


def tile_split(
    split: Split,
    sizes: Sequence[int],
    overlap: int | Sequence[int] | None,
    cache_dir: str | os.PathLike[str],
    workers: int | None = None,
    rule: PixelRule = DEFAULT_RULE,
) -> Split:
    """Cover each image with square tiles of each size, and write those not yet in `cache_dir`.

    An object keeps its whole outline in every tile that it touches, and is ignored where 70% or
    less of it is inside. An image smaller than a tile is padded, so that its scale is kept.
    Interrupting is safe, and so are several processes with one cache.

    Args:
        overlap: Pixels that neighbouring tiles share: one value, or one for each size. With
            None, a quarter of a tile.
        workers: Images cut at once. By default one a core, up to eight.
        rule: How deep pixels become bytes.
    """
    cache = Path(cache_dir).expanduser()
    plans = [_Plan.of(record, sizes, overlap, cache, rule) for record in split.records]
    if unfinished := [plan for plan in plans if plan.missing()]:
        # These take longer to import than a small set takes to score.
        from filelock import FileLock

        from gwd_ssc.io.parallel import map_images

        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / ".lock"):
                map_images(_Plan.write, unfinished, "Tiling", workers)
        except OSError as error:
            raise UserError(f"{cache}: cannot write tiles there: {error}") from None
    tiles = [tile for plan in plans for tile in plan.tiles()]
    return replace(split, records=tiles, originals=split.originals or split.records)


def _file_name(window: Window) -> str:
    # PNG would save two fifths of the disk, but its codec would take most of the time of tiling,
    # and of loading each tile in training.
    return f"{window.name}.bmp"


@dataclass
class _Plan:
    """The tiles of one image, and the cache folder that holds them.

    Attributes:
        stamp: The file's size and date. The folder keeps those of the file that it was cut from.
    """

    record: Record
    image: Path
    rule: PixelRule
    size: tuple[int, int]
    windows: list[Window]
    folder: Path
    stamp: str

    @classmethod
    def of(
        cls,
        record: Record,
        sizes: Sequence[int],
        overlap: int | Sequence[int] | None,
        cache: Path,
        rule: PixelRule,
    ) -> "_Plan":
        if record.image is None:
            raise UserError(f"{record.id}: has no image to tile")
        size = image_size(record.image, record.exif)
        windows = tile_windows(size, sizes, overlap)
        identity = (record.image.resolve(), record.exif, tuple(rule))
        digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
        folder = cache / f"{record.image.stem[:48]}-{digest}"
        stat = record.image.stat()
        stamp = f"{stat.st_size} {stat.st_mtime_ns}"
        return cls(record, record.image, rule, size, windows, folder, stamp)

    def is_current(self) -> bool:
        stamp_file = self.folder / _STAMP
        return stamp_file.is_file() and stamp_file.read_text() == self.stamp

    def missing(self) -> list[Window]:
        present = {path.name for path in self.folder.iterdir()} if self.is_current() else ()
        return [window for window in self.windows if _file_name(window) not in present]

    def write(self) -> None:
        windows = self.missing()  # Asked again: another process may have held the lock first.
        if not windows:
            return
        if not self.is_current():
            # The others are replaced in place, since a running job may be reading them.
            replaced = set(map(_file_name, windows))
            for path in self.folder.glob("*.bmp"):
                if path.name not in replaced:
                    path.unlink()
        whole = decode(self.image, self.record.exif, self.rule)
        for window in windows:
            tile = Image.new("RGB", (window.size, window.size), PADDING)
            tile.paste(whole, (-window.left, -window.top))
            with atomic_write(self.folder / _file_name(window)) as temporary:
                tile.save(temporary)
        with atomic_write(self.folder / _STAMP) as temporary:
            temporary.write_text(self.stamp)

    def tiles(self) -> list[Record]:
        record = self.record
        starts = np.array(self.windows, dtype=np.float64)[:, 1:]
        # What lies outside the image is lost to every tile alike, so it is not held against any.
        frames = np.tile(starts, 2) + [window.seams(self.size) for window in self.windows]
        owners, objects, shares = shares_inside(frames, record.polygons)
        ignore = record.ignore[objects] | (shares <= MIN_INSIDE)
        edges = np.searchsorted(owners, np.arange(len(self.windows) + 1)).tolist()
        outer = record.tile or Tile(record.id, 0, 0)
        tiles = []
        for window, start, first, last in zip(self.windows, starts, edges, edges[1:], strict=False):
            inside = objects[first:last].tolist()
            tiles.append(
                Record(
                    f"{record.id}__{window.name}",
                    self.folder / _file_name(window),
                    [record.polygons[index] - start for index in inside],
                    [record.labels[index] for index in inside],
                    ignore[first:last],
                    tile=outer._replace(left=outer.left + window.left, top=outer.top + window.top),
                    seams=window.seams(self.size),
                    source=record.source,
                    places=[record.places[index] for index in inside] if record.places else [],
                )
            )
        return tiles
