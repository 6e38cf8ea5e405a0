"""The file that `serve --record` writes. docs/phones.md describes the format."""

import itertools
import logging
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgpack

from roomsense.formats.guards import reading
from roomsense.support.errors import InputError

SUFFIX = ".rsrec"
VERSION = 2  # Format 1 differs only in that its frames are never compressed.
_MAGIC = b"roomsense session\n"
_UINT32 = struct.Struct("<I")
_HEAD = struct.Struct("<dI")  # seconds, and the message's length
_MAX_MESSAGE_BYTES = 32 << 20
_MAX_HELLO_BYTES = 1 << 16
_LEAST_SKIMMED, _SHORT_MESSAGE = 100_000_000, 1024
_SECRETS = ("token", "resume")

_log = logging.getLogger("roomsense")


def opening(hello: dict[str, Any]) -> bytes:
    return _MAGIC + _UINT32.pack(VERSION) + entry(0, msgpack.packb(_options(hello)))


def entry(seconds: float, message: bytes) -> bytes:
    head = _HEAD.pack(seconds, len(message))
    return b"".join([head, message, _checksum(head, message)])


def is_session(path: Path) -> bool:
    if not path.is_file():
        return False
    with reading(path), path.open("rb") as file:
        return path.suffix.lower() == SUFFIX or file.read(len(_MAGIC)) == _MAGIC


def read_hello(path: Path) -> dict[str, Any]:
    with reading(path), path.open("rb") as file:
        return _read_opening(file)


def read_messages(path: Path, warn: bool = True) -> Iterator[tuple[float, bytes]]:
    """Each message and when it came, up to the first that is cut short or damaged."""
    with reading(path), path.open("rb") as file:
        _read_opening(file)
        previous = 0.0
        for count in itertools.count():
            if not file.peek(1):
                return
            found = _read_entry(file, _MAX_MESSAGE_BYTES)
            if found is None or not previous <= found[0] < 1e9:
                if warn:
                    _log.warning("%s is cut off after %d messages", path, count)
                return
            previous = found[0]
            yield found


def skim_messages(path: Path) -> Iterator[tuple[float, bytes | None]]:
    """Like `read_messages`, but in a large file a long message, which is a frame, is None."""
    if (size := path.stat().st_size) < _LEAST_SKIMMED:
        yield from read_messages(path)
        return
    with reading(path), path.open("rb", buffering=0) as file:
        _read_opening(file)
        while len(head := file.read(_HEAD.size)) == _HEAD.size:
            seconds, length = _HEAD.unpack(head)
            if not length or (end := file.tell() + length + _UINT32.size) > size:
                _log.warning("%s is cut off", path)
                return
            yield seconds, file.read(length) if length < _SHORT_MESSAGE else None
            file.seek(end)


def _read_opening(file: BinaryIO) -> dict[str, Any]:
    if not _MAGIC.startswith(file.read(len(_MAGIC))):
        raise InputError("it is not a session recorded by `roomsense serve`")
    version = file.read(_UINT32.size)
    if len(version) == _UINT32.size and not 0 < (number := _UINT32.unpack(version)[0]) <= VERSION:
        raise InputError(f"it has format {number}, and this roomsense reads up to format {VERSION}")
    found = _read_entry(file, _MAX_HELLO_BYTES)
    if found is None:
        raise InputError("it is cut off before its first frame")
    hello = msgpack.unpackb(found[1])
    if not isinstance(hello, dict) or hello.get("up") not in (None, "y", "z"):
        raise InputError("its hello is damaged")
    return _options(hello)


def _read_entry(file: BinaryIO, most_bytes: int) -> tuple[float, bytes] | None:
    head = file.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    seconds, length = _HEAD.unpack(head)
    if length > most_bytes:
        return None
    message = file.read(length)
    return (seconds, message) if file.read(_UINT32.size) == _checksum(head, message) else None


def _checksum(head: bytes, message: bytes) -> bytes:
    """The head is included, so that zeros left by a power cut do not pass for an empty message."""
    return _UINT32.pack(zlib.crc32(message, zlib.crc32(head)))


def _options(hello: dict[str, Any]) -> dict[str, Any]:
    """The hello's options, without secrets and whatever is no number, boolean or short string."""
    return {
        name: value
        for name, value in hello.items()
        if isinstance(name, str)
        and name not in (*_SECRETS, "type")
        and isinstance(value, int | float | str)
        and len(f"{name}{value}") < 1024
    }
