"""What every reader does about files that are damaged or too large."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from roomsense.support.errors import InputError
from roomsense.support.terminal import escaped, megabytes

MAX_POINTS = 100_000_000
OUT_OF_MEMORY = "there is not enough memory for it"

# A scan may hold this much for each million points of its limit. A limit under a million counts
# as one million.
_ALLOWANCES = {
    "faces": 2_000_000,
    "texture coordinates": 6_000_000,
    "texture pixels": 32_000_000,
    "unpacked bytes": 128_000_000,
    "parts": 1_000,  # nodes, meshes, materials and the like
}
_MAX_CAUSE = 500

_most_points = ContextVar("most_points", default=MAX_POINTS)


class UnreadableFile(InputError):
    """An error whose message already names the file."""


@contextmanager
def reading(name: Path | str) -> Iterator[None]:
    """Name the file in whatever goes wrong: on damaged input, parsers raise all kinds of error."""
    try:
        with np.errstate(all="ignore"):  # A value that overflows counts as missing, like NaN.
            yield
    except UnreadableFile:
        raise
    except Exception as error:
        code = "too_large" if getattr(error, "code", "") == "too_large" else "bad_file"
        message = f"cannot read {name}: {_cause(error)[:_MAX_CAUSE]}"
        # The message may quote the file, and ends up in terminals and logs.
        raise UnreadableFile(escaped(message), code) from error


@contextmanager
def in_rust() -> Iterator[None]:
    """Report what a decoder that is written in Rust raises."""
    try:
        yield
    except BaseException as error:
        # A panic arrives as a class that cannot be imported, and is no Exception.
        if isinstance(error, RuntimeError) or type(error).__name__ == "PanicException":
            raise InputError(f"its points are truncated or damaged: {error}") from error
        raise


@contextmanager
def limited_to(most_points: int) -> Iterator[None]:
    """Make `check_count` use another limit on points, in this thread."""
    previous = _most_points.set(most_points)
    try:
        yield
    finally:
        _most_points.reset(previous)


def point_limit() -> int:
    return _most_points.get()


def allowance(what: str) -> int:
    """`what` is "points" or a key of `_ALLOWANCES`."""
    most = point_limit()
    return most if what == "points" else _ALLOWANCES[what] * max(most // 1_000_000, 1)


def check_count(count: int, what: str = "points") -> None:
    """Refuse a count over its `allowance`."""
    if count < 0:
        raise InputError(f"its header gives {count} {what}")
    if count > (most := allowance(what)):
        fault = f"it has {count:,} {what}, over the limit of {most:,}"
        if what == "unpacked bytes":
            fault = f"it unpacks to {megabytes(count)}, over the limit of {megabytes(most)}"
        raise InputError(f"{fault}: split or thin it", "too_large")


def check_complete(found: int, expected: int, what: str = "points") -> None:
    if found < expected:
        amounts = f"{found:,} of its {expected:,} {what}"
        if what == "bytes" and expected >= 1e6:
            amounts = f"{megabytes(found)} of its {megabytes(expected)}"
        raise InputError(f"it is truncated: it holds {amounts}")


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    return f"it is damaged ({str(error) or type(error).__name__})"
