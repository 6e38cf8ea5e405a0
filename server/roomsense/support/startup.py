"""Settings for a whole process, which the command line makes and the library does not."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8  # mallopt's parameters
_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_BLAS = "scipy.linalg.cython_blas"


def keep_freed_memory() -> None:
    """glibc returns large blocks at once, and faulting them in again costs a tenth of a frame."""
    if _IS_GLIBC:
        for parameter, megabytes in (_TRIM_THRESHOLD, 64), (_TOP_PAD, 16), (_MMAP_THRESHOLD, 32):
            ctypes.CDLL(None).mallopt(parameter, megabytes << 20)
        # All threads share what is kept, where each would keep its own largest frame's worth.
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)


def return_freed_memory() -> None:
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def loading_quickly() -> Iterator[None]:
    """For the imports and first calls of a command that runs kernels.

    What they make lasts, so collecting garbage among it would only slow the start, later frames
    and the exit.
    """
    gc.disable()
    try:
        if _BLAS not in sys.modules:
            # Numba would load SciPy just to see whether it can: a sixth of a second, and 25 MB.
            sys.modules[_BLAS] = None  # type: ignore[assignment]
            import_module("numba.np.arraymath")
            del sys.modules[_BLAS]
        yield
    finally:
        gc.freeze()
        gc.enable()
        return_freed_memory()  # Loading a model leaves its file's size behind.
