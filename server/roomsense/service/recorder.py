"""Save a session's messages as they came, without ever holding the session up."""

import logging
import os
import re
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from roomsense.formats.recordings import session_file

_MAX_WAITING_BYTES = 64 << 20  # Ten seconds of a phone's frames.
_ENTRY_OVERHEAD_BYTES = 256  # So that tiny messages fill the queue too.
_THREAD = "roomsense-recorder"

log = logging.getLogger("roomsense")


class Recorder:
    """A recording has no gaps: when the disk fails or falls behind, it ends there.

    A session without messages leaves no file.
    """

    def __init__(self, folder: Path, session: str, hello: dict[str, Any]) -> None:
        # A resumed session comes back under its old name, perhaps within the second.
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{session[:8]}-{secrets.token_hex(2)}"
        self.path = folder / (re.sub(r"[^\w-]", "_", name) + session_file.SUFFIX)
        self._opening = session_file.opening(hello)
        self._waiting: SimpleQueue[tuple[float, bytes] | None] = SimpleQueue()
        self._taken_bytes = self._saved_bytes = 0  # Each is changed by one thread only.
        self._started: float | None = None
        self._is_taking = True
        self._first_failure = threading.Lock()
        self._writer = threading.Thread(target=self._save, name=_THREAD)

    def write(self, message: bytes) -> None:
        if not self._is_taking:
            return
        self._taken_bytes += len(message) + _ENTRY_OVERHEAD_BYTES
        if self._taken_bytes - self._saved_bytes > _MAX_WAITING_BYTES:
            self._fail("the disk is too slow")
            return
        now = time.monotonic()
        if self._started is None:
            self._started = now
            self._writer.start()
        self._waiting.put((now - self._started, message))

    def close(self) -> None:
        """Returns at once. What is waiting is still written, before the process ends."""
        self._is_taking = False
        self._waiting.put(None)

    def _save(self) -> None:
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(self.path, "xb", opener=_owner_only) as file:
                file.write(self._opening)
                while (waiting := self._next()) is not None:
                    file.write(session_file.entry(*waiting))
                    file.flush()
                    self._saved_bytes += len(waiting[1]) + _ENTRY_OVERHEAD_BYTES
        except OSError as error:
            self._fail(error.strerror or str(error))
            if not self._saved_bytes and not isinstance(error, FileExistsError):
                with suppress(OSError):
                    self.path.unlink()  # It holds nothing to play.

    def _next(self) -> tuple[float, bytes] | None:
        """A recorder that nobody closed must not keep the process from ending."""
        while True:
            try:
                return self._waiting.get(timeout=1)
            except Empty:
                if not threading.main_thread().is_alive():
                    return None

    def _fail(self, cause: str) -> None:
        self.close()
        if self._first_failure.acquire(blocking=False):
            log.warning("The recording %s stops here: %s", self.path, cause)


def finish_recordings() -> None:
    """Wait until the closed recorders have written everything."""
    for thread in threading.enumerate():
        if thread.name == _THREAD:
            thread.join()


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
