"""Progress of long jobs, told only to a caller that asks for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# It gets how much more is done, and the total. It may raise an exception to end the job.
Listener = Callable[[int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report_progress(more: int, total: int) -> None:
    if (listener := _listener.get()) is not None:
        listener(more, total)


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    """None silences a small part of a job, whose own reports would disturb those of the whole."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def showing_progress(title: str, unit: str = "points") -> Iterator[None]:
    from tqdm import tqdm

    def advance(more: int, total: int) -> None:
        bar.total = total if more else bar.total
        bar.update(more)

    with (
        tqdm(desc=title, unit=f" {unit}", unit_scale=True, delay=2, mininterval=1) as bar,
        reporting_to(advance),
    ):
        yield
