"""Lossless compression of a frame's arrays and of its answer's. docs/protocol.md has the format."""

import zlib
from compression import zstd
from typing import Literal, get_args

import numpy as np

from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

Compression = Literal["zstd", "deflate"]
COMPRESSIONS: tuple[Compression, ...] = get_args(Compression)

# A stream's header may ask for a window of gigabytes, and no array is larger than this one.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 23}


def compress(data: bytes, method: Compression) -> bytes:
    """At the quickest level, since a higher one costs more time than it saves on the link."""
    if method == "zstd":
        return zstd.compress(data, 1)
    from imagecodecs import deflate_encode  # libdeflate packs tighter than zlib, in half the time.

    return bytes(deflate_encode(data, level=1))


def decompress(field: str, data: bytes, method: Compression, most_bytes: int) -> bytes:
    reader = (
        zstd.ZstdDecompressor(None, _ZSTD_OPTIONS) if method == "zstd" else zlib.decompressobj()
    )
    try:
        unpacked = reader.decompress(data, most_bytes + 1)
    except (zstd.ZstdError, zlib.error) as error:
        raise InputError(f"{field} is not valid {method}: {error}") from error
    if len(unpacked) > most_bytes:
        raise InputError(f"{field} unpacks to more than the {most_bytes} bytes that it may have")
    if not reader.eof or reader.unused_data:
        raise InputError(f"{field} is not exactly one whole {method} stream")
    return unpacked


def depth_residuals(depth: Array) -> bytes:
    """What each reading's neighbours do not predict. On a plane that is close to nothing."""
    down = depth.astype(np.int16)
    down[1:] -= down[:-1].copy()
    residuals = down.copy()
    residuals[:, 1:] -= down[:, :-1]
    folded = ((residuals << 1) ^ (residuals >> 15)).astype("<u2")
    return folded.view(np.uint8).reshape(-1, 2).T.tobytes()


def depth_from_residuals(planes: Bytes) -> Array:
    """`planes` is 2 x rows x columns: the low bytes, and then the high ones."""
    folded = planes[1].astype(np.uint16) << 8 | planes[0]
    residuals = (folded >> 1) ^ -(folded & 1)
    return residuals.cumsum(axis=1, dtype=np.uint16).cumsum(axis=0, dtype=np.uint16)


def differences(values: Bytes) -> bytes:
    """Each byte less the one before it."""
    return np.diff(values.ravel(), prepend=np.uint8(0)).tobytes()


def from_differences(data: bytes) -> bytes:
    return np.frombuffer(data, np.uint8).cumsum(dtype=np.uint8).tobytes()
