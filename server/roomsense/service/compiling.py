"""Compiles kernels in other processes, since that holds the GIL for seconds and stalls every frame.

Such a process writes a kernel to Numba's cache, and this one then loads it in milliseconds.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import LifoQueue
from typing import Any

from filelock import FileLock
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from roomsense.geometry import jit
from roomsense.support.machine import cores

_MOST_WORKERS = 3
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


class _Worker:
    """Its process starts when it is needed, and ends when it has been idle for a while."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None

    def compile(self, module: str, name: str, types: Any) -> None:
        if self._timer is not None:
            self._timer.cancel()
        with self._lock, suppress(OSError):
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER], bufsize=0,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            )  # fmt: skip
            assert self._process.stdin and self._process.stdout
            self._process.stdin.write(pickle.dumps((module, name, types)))
            self._process.stdout.read(1)
        self._timer = threading.Timer(_IDLE_SECONDS, self._dismiss)
        self._timer.daemon = True
        self._timer.start()

    def _dismiss(self) -> None:
        with self._lock:
            if (process := self._process) is not None:
                self._process = None
                process.communicate()


class _Compiler:
    def __init__(self) -> None:
        self._free = LifoQueue[_Worker]()  # A run of kernels then needs only one process.
        for _ in range(min(cores(), _MOST_WORKERS)):
            self._free.put(_Worker())
        self._turns: dict[object, threading.Lock] = {}

    def __call__(self, kernel: Any, compile_here: jit.Compile, types: Any) -> Any:
        if global_compiler_lock.is_locked():  # A kernel that calls this one is being built here.
            return compile_here(types)
        with self._turns.setdefault(kernel, threading.Lock()):
            with suppress(_NotCached), event.install_listener("numba:compile", _Refusal()):
                return compile_here(types)
            worker = self._free.get()
            try:
                worker.compile(kernel.__module__, kernel.__name__, types)
            finally:
                self._free.put(worker)
        return compile_here(types)  # If the other process failed, it is compiled here after all.


def compile_apart_from_now_on() -> None:
    jit.compiler = jit.compiler or _Compiler()


def work() -> None:
    """It ends when its input does, so it never outlives the server."""
    jit.compiler = _compile_alone
    with suppress(EOFError):
        while True:
            module, name, types = pickle.load(sys.stdin.buffer)
            getattr(import_module(module), name).compile(types)
            os.write(sys.stdout.fileno(), b".")


def _compile_alone(kernel: Any, compile_here: jit.Compile, types: Any) -> Any:
    """Numba's cache can mix up two forms of one kernel that are saved at the same moment."""
    with FileLock(Path(kernel.stats.cache_path, f"{kernel.__qualname__}.lock"), is_singleton=True):
        return compile_here(types)
