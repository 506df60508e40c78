"""Decoded images in the temporary folder, shared by all of a user's loader workers and ranks."""

import atexit
import functools
import hashlib
import mmap
import os
import shutil
import stat
import struct
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from gwd_ssc.io.files import atomic_write

GIB = 2**30
_SHARE_OF_DISK = 0.25
# A smaller image decodes about as fast as it is found.
_LEAST_BYTES = 2**18
# The ledger has a byte for each block stored. Processes can append to it without a lock.
_LEDGER, _BLOCK = "ledger", 2**16
# An entry's header. Parsing that of a .npy file takes a tenth of the time of a whole view.
_SHAPE = struct.Struct("3q")


class PixelCache:
    """Keeps images until it holds `limit` bytes, or a quarter of the space that was free.

    It then takes no more: training visits images at random, so evicting one gains nothing. It is
    emptied as a process first uses it and as that process ends, which costs another run that is
    under way only the time to decode again.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.folder = Path(tempfile.gettempdir(), f"gwd_ssc-pixels-{_user()}")
        _empty_now_and_at_exit(self.folder)

    def get(self, path: Path, settings: object, decode: Callable[[], np.ndarray]) -> np.ndarray:
        """The (H, W, C) bytes that `decode` makes of the file. The caller may write to them."""
        try:
            _make_private(self.folder)
            entry = self.folder / _entry_name(path, settings)
        except OSError:
            return decode()
        with suppress(OSError):
            return _map(entry)
        pixels = decode()
        with suppress(OSError):
            if pixels.nbytes >= _LEAST_BYTES and self._reserve(pixels.nbytes):
                _write(entry, pixels)
        return pixels

    def _reserve(self, size: int) -> bool:
        with (self.folder / _LEDGER).open("ab", buffering=0) as ledger:
            used = ledger.tell() * _BLOCK
            free = shutil.disk_usage(self.folder).free
            room = min(self.limit, _SHARE_OF_DISK * (used + free))
            if used + size > room:
                return False
            ledger.write(bytes(size // _BLOCK + 1))
            # Another process may have appended in between.
            return ledger.tell() * _BLOCK <= room


def _write(entry: Path, pixels: np.ndarray) -> None:
    with atomic_write(entry) as temporary, temporary.open("wb") as file:
        file.write(_SHAPE.pack(*pixels.shape))
        file.write(np.ascontiguousarray(pixels).data)


def _map(entry: Path) -> np.ndarray:
    """Only the pixels that a crop touches are then read."""
    with entry.open("rb", buffering=0) as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return np.ndarray(_SHAPE.unpack_from(mapped), np.uint8, mapped, _SHAPE.size)


def _entry_name(path: Path, settings: object) -> str:
    # The change time moves even when a copy keeps the size and the modification time.
    file = path.stat()
    identity = (path.absolute(), file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns)
    return hashlib.sha256(ascii((identity, settings)).encode()).hexdigest()


def _user() -> int:
    return os.getuid() if hasattr(os, "getuid") else 0


def _make_private(folder: Path) -> None:
    """Raises if someone else has taken the name in a shared temporary folder."""
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != _user():
        raise PermissionError(f"{folder} is not this user's own folder")


def _empty(folder: Path) -> None:
    with suppress(OSError):
        _make_private(folder)
        for file in folder.iterdir():
            file.unlink(missing_ok=True)


@functools.cache
def _empty_now_and_at_exit(folder: Path) -> None:
    """Now too, since a run that was killed leaves its images."""
    _empty(folder)
    atexit.register(_empty, folder)
