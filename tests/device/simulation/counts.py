"""What the host asked of the device, by the line of code that asked."""

import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

_PACKAGES = ("/gwd_ssc/", "/mmcv/", "/mmdet/", "/mmengine/", "/mmrotate/")
_open = []


@dataclass
class Counts:
    """Each field maps "file:line operator" to a number of calls; `.total()` adds them up."""

    # The host stops until the device has caught up: a value, or a shape that depends on values.
    waits: Counter = field(default_factory=Counter)
    # Copies to the device that block, or start from pageable memory. These stall the host too.
    blocking_uploads: Counter = field(default_factory=Counter)
    # Copies to the device that are both pinned and non-blocking.
    pinned_uploads: Counter = field(default_factory=Counter)
    # Operators that compute or copy. Views and allocations are free.
    launches: Counter = field(default_factory=Counter)

    def __str__(self):
        return ", ".join(
            f"{calls.total():,} {kind.replace('_', ' ')}" for kind, calls in vars(self).items()
        )


@contextmanager
def counting():
    counts = Counts()
    _open.append(counts)
    try:
        yield counts
    finally:
        _open.pop()


@contextmanager
def not_counting():
    paused = _open.copy()
    _open.clear()
    try:
        yield
    finally:
        _open.extend(paused)


def record(kind, operator):
    for counts in _open:
        getattr(counts, kind)[f"{_call_site()} {operator}"] += 1


def _call_site():
    """The innermost line of ours or of the stack's."""
    frame = sys._getframe()
    while frame := frame.f_back:
        path = frame.f_code.co_filename
        start = max(map(path.rfind, _PACKAGES))
        if start >= 0 and "/simulation/" not in path and "/torch/" not in path:
            return f"{path[start + 1 :]}:{frame.f_lineno}"
    return "elsewhere"
