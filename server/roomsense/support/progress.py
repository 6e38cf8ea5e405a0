"""Progress of long jobs, shown only to a caller that asks for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_bar: ContextVar[Any] = ContextVar("progress", default=None)


def report_progress(more: int, total: int) -> None:
    if (bar := _bar.get()) is not None:
        bar.total = total
        bar.update(more)


@contextmanager
def without_progress() -> Iterator[None]:
    """For a small part of a job, whose own reports would disturb those of the whole."""
    token = _bar.set(None)
    try:
        yield
    finally:
        _bar.reset(token)


@contextmanager
def showing_progress(title: str) -> Iterator[None]:
    from tqdm import tqdm

    with tqdm(desc=title, unit=" points", unit_scale=True, delay=2, mininterval=1) as bar:
        token = _bar.set(bar)
        try:
            yield
        finally:
            _bar.reset(token)
