"""Keeping freed memory for the next array."""

import ctypes
import platform

# From glibc's malloc.h, with the bytes for each.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_SETTINGS = {_TRIM_THRESHOLD: 2**26, _TOP_PAD: 2**24, _MMAP_THRESHOLD: 2**24}


def keep_freed_memory() -> None:
    """By default glibc hands it back at once, and a short job spends a fifth of its time on page faults."""
    if platform.libc_ver()[0] == "glibc":
        for setting, size in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, size)
