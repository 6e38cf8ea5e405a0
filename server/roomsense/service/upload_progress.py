"""How far the uploads have got."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from roomsense.support.errors import InputError


@dataclass
class UploadProgress:
    done: float = 0  # the share of the scan that is labelled
    is_abandoned: bool = False

    def abandon(self) -> None:
        self.is_abandoned = True


class UploadJobs:
    """The uploads in hand, by the names that their clients gave them."""

    def __init__(self) -> None:
        self._named: dict[str, UploadProgress] = {}

    @contextmanager
    def tracked(self, name: str | None) -> Iterator[UploadProgress]:
        progress = UploadProgress()
        if name is None:
            yield progress
            return
        if self._named.setdefault(name, progress) is not progress:
            raise InputError(f"job {name!r} is the name of another upload", "bad_option")
        try:
            yield progress
        finally:
            del self._named[name]

    def done(self, name: str) -> float:
        if (progress := self._named.get(name)) is None:
            raise InputError(f"no upload in hand has the job {name[:80]!r}", "not_found")
        return progress.done
