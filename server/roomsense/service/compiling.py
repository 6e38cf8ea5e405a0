"""Compiles kernels in another process, since that holds the GIL for seconds and stalls every frame.

The other process writes a kernel to Numba's cache, and this one then loads it in milliseconds.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from roomsense.geometry import jit

_NICENESS = 10
_IDLE_SECONDS = 3  # Kernels are needed in runs, and a process that waits holds 200 MB.
_WORKER = "from roomsense.service.compiling import work; work()"


class _NotCached(Exception):
    pass


class _Refusal(event.Listener):
    """Numba announces a compilation only once it has looked in its cache."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def on_start(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            raise _NotCached

    def on_end(self, _: event.Event) -> None:
        pass


class _Compiler:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None

    def __call__(self, function: Callable[..., Any], compile_here: jit.Compile, types: Any) -> Any:
        if not global_compiler_lock.is_locked():  # Otherwise another kernel is being built here.
            with suppress(_NotCached), event.install_listener("numba:compile", _Refusal()):
                return compile_here(types)
            # If the other process fails, the kernel is compiled here after all.
            with self._lock, suppress(OSError):
                self._ask((function.__module__, function.__name__, types))
        return compile_here(types)

    def _ask(self, job: tuple[str, str, Any]) -> None:
        if self._timer is not None:
            self._timer.cancel()
        try:
            self._worker = self._worker or subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER], bufsize=0,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            )  # fmt: skip
            assert self._worker.stdin and self._worker.stdout
            self._worker.stdin.write(pickle.dumps(job))
            self._worker.stdout.read(1)
        finally:
            self._timer = threading.Timer(_IDLE_SECONDS, self._dismiss)
            self._timer.daemon = True
            self._timer.start()

    def _dismiss(self) -> None:
        with self._lock:
            if (worker := self._worker) is not None:
                self._worker = None
                worker.communicate()


def compile_apart_from_now_on() -> None:
    jit.compiler = jit.compiler or _Compiler()


def work() -> None:
    """It ends when its input does, so it never outlives the server."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    with suppress(EOFError):
        while True:
            module, name, types = pickle.load(sys.stdin.buffer)
            getattr(import_module(module), name).compile(types)
            os.write(sys.stdout.fileno(), b".")
