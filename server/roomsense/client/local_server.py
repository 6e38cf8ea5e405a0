"""A server in a process of its own, for the demo, the benchmark and the tests."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from roomsense.protocol.pairing import SCHEME
from roomsense.support.errors import RoomsenseError

# The other variables set up the user's own server: its token, address, rooms and recordings.
_MACHINE_SETTINGS = ("ROOMSENSE_THREADS", "ROOMSENSE_CACHE")
_LINK = re.compile(rf"{SCHEME}://\S+")


@dataclass(frozen=True)
class LocalServer:
    url: str
    pid: int
    link: str | None = None  # the pairing link, with --lan


@contextmanager
def local_server(*options: str, kernel_cache: str | None = None) -> Iterator[LocalServer]:
    command = [sys.executable, "-m", "roomsense", "serve", "--port", "0", *options]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("ROOMSENSE_") or name in _MACHINE_SETTINGS
    }
    if kernel_cache is not None:
        environment["NUMBA_CACHE_DIR"] = kernel_cache
    if not any(option.startswith("--data-dir") for option in options):
        environment["ROOMSENSE_SAVE_ROOMS"] = "false"  # They would land among the user's own.
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, encoding="utf-8", env=environment
        ) as process,
    ):
        try:
            assert process.stdout is not None
            url = re.search(r"wss?://\S+", process.stdout.readline())
            if url is None:
                process.wait()
                log.seek(0)
                raise RoomsenseError(f"the server did not start:\n{log.read()}")
            links = (found for line in process.stdout if (found := _LINK.search(line)))
            yield LocalServer(url[0], process.pid, next(links)[0] if "--lan" in options else None)
        finally:
            process.terminate()
