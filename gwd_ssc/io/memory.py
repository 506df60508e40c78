"""A setting of the C allocator, for processes that are ours. `Detector` runs in the user's."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the kernel.

    Neither torch nor NumPy caches memory on the CPU, so otherwise every large array is mapped,
    faulted in page by page and unmapped again for every batch.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
