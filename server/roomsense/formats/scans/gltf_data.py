"""The arrays of a glTF file. A short file can ask for any memory, so every size is counted."""

import struct
from base64 import b64decode
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from roomsense.formats.companions import beside
from roomsense.formats.files import parse_json
from roomsense.formats.guards import check_complete, check_count
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

JsonObject = dict[str, Any]

_START, _CHUNK = struct.Struct("<4sII"), struct.Struct("<I4s")
_KINDS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_COMPONENTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_MAX_IMPLIED = 4_000_000  # An accessor without data stands for zeros.


class GltfData:
    def __init__(self, path: Path) -> None:
        self._folder, self._spent, self._implied = path.parent, 0, 0
        text, self._binary = _chunks(memoryview(path.read_bytes()))
        self.layout: JsonObject = parse_json(text)
        if not str(self.layout.get("asset", {}).get("version")).startswith("2"):
            raise InputError("it is not glTF 2")
        self._buffer, self.view = cache(self._read_buffer), cache(self._read_view)

    def item(self, kind: str, index: Any) -> JsonObject:
        return self.layout[kind][natural(index)]

    def spend(self, size: int) -> None:
        self._spent += size
        check_count(self._spent, "unpacked bytes")

    def accessor(self, index: int, decoded: Array | None = None) -> Array:
        """A row for each element. `decoded` has the values that were packed with Draco."""
        about = self.item("accessors", index)
        kind = np.dtype(_KINDS[about["componentType"]])
        shape = natural(about["count"]), _COMPONENTS[about["type"]]
        self.spend(4 * shape[0] * shape[1])
        if decoded is not None:
            values = decoded
        elif "bufferView" in about:
            values = self._rows(about, kind, shape)
        else:
            self._implied += shape[0] * shape[1]
            if self._implied > _MAX_IMPLIED:
                raise InputError(
                    f"it implies zeros, over the limit of {_MAX_IMPLIED:,}", "too_large"
                )
            values = np.zeros(shape, kind)
        if sparse := about.get("sparse"):
            count, places, values = natural(sparse["count"]), sparse["indices"], values.copy()
            self.spend(4 * count * shape[1])
            rows = self._rows(places, np.dtype(_KINDS[places["componentType"]]), (count, 1))
            values[rows[:, 0]] = self._rows(sparse["values"], kind, (count, shape[1]))
        if about.get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.float32(np.iinfo(kind).max), -1)
        return values

    def _rows(self, about: JsonObject, kind: np.dtype, shape: tuple[int, int]) -> Array:
        view, size = self.view(natural(about["bufferView"])), kind.itemsize * shape[1]
        stride = natural(self.item("bufferViews", about["bufferView"]).get("byteStride") or size)
        view = view[natural(about.get("byteOffset", 0)) :]
        check_complete(len(view), (shape[0] - 1) * stride + size, "bytes of an array")
        return np.ndarray(shape, kind, view, strides=(stride, kind.itemsize))

    def _read_view(self, index: int) -> memoryview:
        about = self.item("bufferViews", index)
        packed = next(filter(None, map(about.get("extensions", {}).get, _MESHOPT)), None)
        start, size = (
            natural((packed or about).get(key, 0)) for key in ("byteOffset", "byteLength")
        )
        content = self._buffer(natural((packed or about)["buffer"]))[start : start + size]
        check_complete(len(content), size, "bytes of a buffer view")
        if packed is None:
            return content
        import meshopt

        count, stride, codec = (
            natural(packed["count"]),
            natural(packed["byteStride"]),
            packed["mode"],
        )
        self.spend(size + count * max(stride, 4))
        rows = meshopt.decode_gltf_buffer(
            bytes(content), count, stride, codec, packed.get("filter")
        )
        return rows.data.cast("B")

    def _read_buffer(self, index: int) -> memoryview:
        if (uri := self.item("buffers", index).get("uri")) is None:
            if index or self._binary is None:
                raise InputError("it has no binary chunk")
            return self._binary
        if uri.startswith("data:"):
            return memoryview(inline(uri))
        try:
            path = beside(self._folder, unquote(uri))
        except InputError as error:
            raise InputError(
                f"it keeps its geometry in another file, {uri[:80]}, and {error}: "
                "zip the two together, or export one GLB"
            ) from error
        self.spend(path.stat().st_size)
        return memoryview(path.read_bytes())


def inline(uri: str) -> bytes:
    return b64decode(uri.partition("base64,")[2])


def natural(number: Any) -> int:
    if not isinstance(number, int) or number < 0:
        raise InputError(f"its layout gives {str(number)[:40]} as a size or an index")
    return number


def _chunks(content: memoryview) -> tuple[bytes, memoryview | None]:
    """The JSON, and the binary chunk that may follow it in a GLB."""
    if bytes(content[:4]) != b"glTF":
        if not bytes(content[:1024]).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            raise InputError("it is not glTF")
        return bytes(content), None
    check_complete(len(content), _START.size + _CHUNK.size, "header bytes")
    _, version, size = _START.unpack_from(content)
    if version != 2:
        raise InputError("it is not glTF 2")
    check_complete(len(content), size, "bytes")
    chunks, rest = list[memoryview](), content[_START.size :]
    while len(chunks) < 2 and len(rest) >= _CHUNK.size:
        size, _ = _CHUNK.unpack_from(rest)
        check_complete(len(rest) - _CHUNK.size, size, "bytes of a chunk")
        chunks.append(rest[_CHUNK.size : _CHUNK.size + size])
        rest = rest[_CHUNK.size + size :]
    return bytes(chunks[0]), chunks[1] if chunks[1:] else None
