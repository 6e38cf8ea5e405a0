"""Checks on a GLB's JSON before trimesh loads it, since a short file can ask for any memory."""

import json
import struct
from base64 import b64decode
from collections.abc import Iterator
from typing import Any, BinaryIO

from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.records import bytes_left, read_struct
from roomsense.support.errors import InputError

_START = struct.Struct("<4sIII4x")  # magic, version, file size, and the size of the JSON chunk
_CHUNK = struct.Struct("<I4s")
_PACKINGS = {
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "KHR_mesh_quantization",
    "EXT_mesh_gpu_instancing",
}
_PARTS = ("nodes", "meshes", "materials", "images")
_COMPONENTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
_JSON_GROWTH = 25  # Parsed, a list of empty maps takes this many times the bytes of its text.
_MAX_IMPLIED = 4_000_000  # An accessor without data stands for zeros.
_MAX_DEPTH = 64  # trimesh takes minutes over a chain of 1,000 nodes.
_TRIANGLE_STRIP = 5

JsonObject = dict[str, Any]


def check_layout(file: BinaryIO) -> None:
    stored = bytes_left(file)
    magic, version, size, json_size = read_struct(file, _START, "header bytes")
    if (magic, version) != (b"glTF", 2):
        raise InputError("it is not binary glTF 2")
    check_complete(stored, max(size, json_size), "bytes")
    check_count(json_size * _JSON_GROWTH, "unpacked bytes")
    layout = json.loads(file.read(json_size))
    if packings := _PACKINGS.intersection(layout.get("extensionsUsed", ())):
        raise InputError(f"it uses {min(packings)}: export it without compression")
    if any(not b.get("uri", "data:").startswith("data:") for b in layout.get("buffers", ())):
        raise InputError("it keeps its geometry in another file: export one self-contained GLB")
    _check_nodes(layout)
    _check_geometry(layout)
    _check_images(layout, _buffers(layout, file))


def _check_nodes(layout: JsonObject) -> None:
    check_count(sum(len(layout.get(kind, ())) for kind in _PARTS), "parts")
    nodes = layout.get("nodes", [])
    roots = layout["scenes"][layout.get("scene", 0)].get("nodes", []) if "scenes" in layout else []
    placed = [*roots, *(child for node in nodes for child in node.get("children", ()))]
    if len(set(placed)) < len(placed) or not set(placed) <= set(range(len(nodes))):
        raise InputError("its nodes do not form a tree")
    level, steps = roots, 0
    for depth in range(1, _MAX_DEPTH + 1):
        # trimesh walks from every node up to the root, so a node counts once for each level.
        check_count(steps := steps + depth * len(level), "parts")
        level = [child for index in level for child in nodes[index].get("children", ())]
    if level:
        raise InputError(f"its nodes nest over {_MAX_DEPTH} deep", "too_large")


def _check_geometry(layout: JsonObject) -> None:
    accessors, meshes = layout.get("accessors", []), layout.get("meshes", [])
    uses = [node["mesh"] for node in layout.get("nodes", ()) if "mesh" in node]
    # Each mesh is loaded once, used or not, and copied for each use.
    for chosen in (range(len(meshes)), uses):
        check_count(sum(len(meshes[mesh]["primitives"]) for mesh in chosen), "parts")
        primitives = [primitive for mesh in chosen for primitive in meshes[mesh]["primitives"]]
        vertices = [accessors[p["attributes"]["POSITION"]] for p in primitives]
        check_count(sum(_natural(accessor["count"]) for accessor in vertices))
        check_count(sum(_triangles(primitive, accessors) for primitive in primitives), "faces")
        named = (accessors[i] for p in primitives for i in p["attributes"].values())
        check_count(4 * sum(map(_values, named)), "unpacked bytes")
    if sum(_values(a) for a in accessors if "bufferView" not in a) > _MAX_IMPLIED:
        raise InputError(f"it implies zeros, over the limit of {_MAX_IMPLIED:,}", "too_large")
    # Views and accessors may overlap, yet each is copied.
    check_count(4 * sum(map(_values, accessors)), "unpacked bytes")
    views = layout.get("bufferViews", ())
    check_count(sum(_natural(view["byteLength"]) for view in views), "unpacked bytes")


def _triangles(primitive: JsonObject, accessors: list[JsonObject]) -> int:
    if "indices" in primitive:
        corners = _values(accessors[primitive["indices"]])
    else:
        corners = accessors[primitive["attributes"]["POSITION"]]["count"]
    return corners if primitive.get("mode") == _TRIANGLE_STRIP else corners // 3


def _values(accessor: JsonObject) -> int:
    return _natural(accessor["count"]) * _COMPONENTS[accessor["type"]]


def _natural(number: Any) -> int:
    if not isinstance(number, int) or number < 0:
        raise InputError(f"its layout gives {number!r} as a size or an index")
    return number


def _buffers(layout: JsonObject, file: BinaryIO) -> list[bytes]:
    """Read the buffers, starting after the JSON chunk. Only the first may be the binary chunk."""
    chunks = []
    while bytes_left(file) >= _CHUNK.size:
        size, kind = read_struct(file, _CHUNK, "bytes")
        check_complete(bytes_left(file), size, "bytes of a chunk")
        chunks.append((kind, file.read(size)))
        check_count(len(chunks), "parts")
    buffers = layout.get("buffers", [])
    if not buffers or "uri" in buffers[0]:
        return [_inline(buffer["uri"]) for buffer in buffers]
    if not chunks or chunks[0][0] != b"BIN\0":
        raise InputError("it has no binary chunk")
    return [chunks[0][1], *(_inline(buffer["uri"]) for buffer in buffers[1:])]


def _inline(uri: str) -> bytes:
    return b64decode(uri.partition("base64,")[2])


def _check_images(layout: JsonObject, buffers: list[bytes]) -> None:
    """Only glTF's own image formats pass: for some others, Pillow would run a program."""
    from roomsense.formats.images import texture_area

    pixels = sum(map(texture_area, _images(layout, buffers)))
    # trimesh converts the images of each such material anew.
    converted = sum(
        "KHR_materials_pbrSpecularGlossiness" in material.get("extensions", ())
        for material in layout.get("materials", ())
    )
    check_count(pixels * (1 + converted), "texture pixels")


def _images(layout: JsonObject, buffers: list[bytes]) -> Iterator[bytes]:
    """The contents of the images that trimesh will open."""
    for image in layout.get("images", ()):
        if image.get("mimeType") == "image/ktx2":
            continue
        if "bufferView" in image:
            view = layout["bufferViews"][image["bufferView"]]
            start = view.get("byteOffset", 0)
            yield buffers[_natural(view["buffer"])][start : start + view["byteLength"]]
        elif "base64," in image.get("uri", ""):
            yield _inline(image["uri"])
