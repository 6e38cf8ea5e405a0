"""Keep freed memory for the next frame."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # mallopt's parameters


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again costs a tenth of a frame.

    It changes the whole process, so the command line calls it and the library does not.
    """
    if platform.libc_ver()[0] == "glibc":
        for parameter, megabytes in (_TRIM_THRESHOLD, 64), (_TOP_PAD, 16), (_MMAP_THRESHOLD, 32):
            ctypes.CDLL(None).mallopt(parameter, megabytes << 20)
