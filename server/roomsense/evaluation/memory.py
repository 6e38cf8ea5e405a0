"""The memory that a call needs at its peak, beyond what the process held before."""

import ctypes
import platform
import re
import tracemalloc
from collections.abc import Callable
from pathlib import Path


def peak_bytes(call: Callable[[], object]) -> int:
    """Resident memory where glibc and /proc allow; elsewhere arrays only, without onnxruntime's."""
    if platform.libc_ver()[0] == "glibc" and _reset_peak():
        before = _resident("VmRSS")
        call()
        return max(_resident("VmHWM") - before, 1)
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _reset_peak() -> bool:
    ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse freed pages unseen.
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def _resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])
