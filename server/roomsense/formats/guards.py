"""What every reader does about files that are damaged or too large."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from roomsense.errors import InputError

MAX_POINTS = 100_000_000

_most_points = ContextVar("most_points", default=MAX_POINTS)


class UnreadableFile(InputError):
    """An error whose message already names the file."""


@contextmanager
def reading(name: Path | str) -> Iterator[None]:
    """Name the file in whatever goes wrong: on damaged input, parsers raise all kinds of error."""
    try:
        yield
    except UnreadableFile:
        raise
    except Exception as error:
        code = "too_large" if getattr(error, "code", "") == "too_large" else "bad_file"
        raise UnreadableFile(f"cannot read {name}: {_cause(error)}", code) from error


@contextmanager
def limited_to(most_points: int) -> Iterator[None]:
    """Hold the checks below to another limit, in this thread."""
    previous = _most_points.set(most_points)
    try:
        yield
    finally:
        _most_points.reset(previous)


def check_count(count: int, what: str = "points") -> None:
    if count < 0:
        raise InputError(f"its header gives {count} {what}")
    if count > (most := _most_points.get()):
        raise InputError(
            f"it has {count:,} {what}, over the limit of {most:,}: split or thin it",
            "too_large",
        )


def check_complete(found: int, expected: int, what: str = "points") -> None:
    if found < expected:
        raise InputError(f"it is truncated: it holds {found:,} of its {expected:,} {what}")


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) or type(error).__name__
