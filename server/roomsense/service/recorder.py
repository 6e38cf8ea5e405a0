"""Save a session's messages as they came, without ever holding the session up."""

import logging
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from roomsense.formats.recordings import session_file
from roomsense.support.packing import Fields
from roomsense.support.pools import POOLS, Work

_MAX_WAITING_BYTES = 64 << 20  # That is ten seconds of a phone's frames.
_ENTRY_OVERHEAD_BYTES = 256  # With this, tiny messages fill the queue too.

log = logging.getLogger("roomsense")


class Recorder:
    """A recording has no gaps: when the disk fails or falls behind, it ends there.

    A session without messages leaves no file.
    """

    def __init__(self, folder: Path, session: str, hello: Fields) -> None:
        # A resumed session comes back under its old name, perhaps within the second.
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{session[:8]}-{secrets.token_hex(2)}"
        self.path = folder / (re.sub(r"[^\w-]", "_", name) + session_file.SUFFIX)
        self._opening = session_file.opening(hello)
        self._file: BinaryIO | None = None
        self._taken_bytes = self._saved_bytes = 0  # Each is changed by one thread only.
        self._started: float | None = None
        self._is_taking = self._is_writing = True

    def write(self, message: bytes) -> None:
        if not self._is_taking:
            return
        self._taken_bytes += len(message) + _ENTRY_OVERHEAD_BYTES
        if self._taken_bytes - self._saved_bytes > _MAX_WAITING_BYTES:
            self._is_taking = False
            POOLS.submit(Work.RECORDINGS, self._fail, "the disk is too slow")
            return
        now = time.monotonic()
        self._started = self._started or now
        POOLS.submit(Work.RECORDINGS, self._save, now - self._started, message)

    def close(self) -> None:
        """Returns at once. What is waiting is still written, before the process ends."""
        self._is_taking = False
        POOLS.submit(Work.RECORDINGS, self._close_file)

    def _save(self, seconds: float, message: bytes) -> None:
        if not self._is_writing:
            return
        try:
            if self._file is None:
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._file = open(self.path, "xb", opener=_owner_only)  # noqa: SIM115
                self._file.write(self._opening)
            self._file.write(session_file.entry(seconds, message))
            self._file.flush()
            self._saved_bytes += len(message) + _ENTRY_OVERHEAD_BYTES
        except OSError as error:
            self._fail(error.strerror or str(error))

    def _fail(self, cause: str) -> None:
        if self._is_writing:
            log.warning("The recording %s stops here: %s", self.path, cause)
        self._is_taking = False
        self._close_file()

    def _close_file(self) -> None:
        self._is_writing = False
        if self._file is not None:
            with suppress(OSError):  # Every entry was flushed, or its failure was logged.
                self._file.close()
            if not self._saved_bytes:
                self.path.unlink(missing_ok=True)  # It holds nothing to play.


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
