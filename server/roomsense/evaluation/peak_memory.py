"""The memory that a call needs at its peak, beyond what the process held before."""

import platform
import re
import tracemalloc
from collections.abc import Callable
from pathlib import Path

from roomsense.support.startup import return_freed_memory


def peak_bytes(call: Callable[[], object], pid: int | None = None) -> int:
    """Resident memory on Linux with glibc. Elsewhere tracemalloc counts, and misses onnxruntime."""
    if platform.libc_ver()[0] == "glibc" and _reset_peak(pid):
        before = resident_bytes("VmRSS", pid)
        call()
        return max(resident_bytes("VmHWM", pid) - before, 1)
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def resident_bytes(field: str, pid: int | None = None) -> int:
    """`field` is VmRSS for now, or VmHWM for the peak. It is 0 where there is no /proc."""
    status = Path(f"/proc/{pid or 'self'}/status")
    return (
        1024 * int(re.findall(rf"{field}:\s*(\d+)", status.read_text())[0])
        if status.exists()
        else 0
    )


def _reset_peak(pid: int | None) -> bool:
    return_freed_memory()  # Otherwise the call reuses freed pages, and they are not counted.
    try:
        Path(f"/proc/{pid or 'self'}/clear_refs").write_text("5")
    except OSError:
        return False
    return True
