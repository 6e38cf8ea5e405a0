"""A server in a process of its own, for the demo, the benchmark and the tests."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from roomsense.errors import RoomsenseError


@dataclass(frozen=True)
class LocalServer:
    url: str
    pid: int


@contextmanager
def local_server(*options: str) -> Iterator[LocalServer]:
    command = [sys.executable, "-m", "roomsense", "serve", "--port", "0", *options]
    environment = {name: value for name, value in os.environ.items() if name != "ROOMSENSE_TOKEN"}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
        ) as process,
    ):
        try:
            assert process.stdout is not None
            url = re.search(r"ws://\S+", process.stdout.readline())
            if url is None:
                process.wait()
                log.seek(0)
                raise RoomsenseError(f"the server did not start:\n{log.read()}")
            yield LocalServer(url[0], process.pid)
        finally:
            process.terminate()
