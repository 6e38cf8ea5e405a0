"""Binary glTF: the vertices of every mesh in the scene, where the scene puts them."""

import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from roomsense.arrays import Array, Bytes
from roomsense.errors import InputError
from roomsense.formats.columns import color_bytes, narrowed
from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.mesh import UNKNOWN_GREY, Patch, with_surface
from roomsense.formats.records import bytes_left
from roomsense.formats.scan import Scan

_START = struct.Struct("<4sIII4x")  # magic, version, file size, and the size of the JSON chunk
_PACKINGS = {
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "KHR_mesh_quantization",
    "EXT_mesh_gpu_instancing",
}


def read_glb(path: Path) -> Scan:
    with path.open("rb") as file:
        _check_layout(file)
        import trimesh
        from trimesh.exchange.gltf import load_glb

        file.seek(0)
        # With no resolver, trimesh opens no file that the scene names.
        stored = load_glb(file, resolver=None, process=False)
    # Taken first, because building the scene wraps 16-bit colours round to 8 bits.
    tints = {name: part.pop("vertex_colors", None) for name, part in stored["geometry"].items()}
    scene = trimesh.load_scene(stored)
    points, colors, patches, count = [np.empty((0, 3))], [np.empty((0, 3), np.uint8)], [], 0
    textures: dict[int, Bytes] = {}
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        part = scene.geometry[name]
        points.append(np.asarray(part.vertices) @ transform[:3, :3].T + transform[:3, 3])
        colors.append(_vertex_colors(part, tints.get(name)))
        if isinstance(part, trimesh.Trimesh):
            patches.append(_patch(part, count, textures))
        count += len(part.vertices)
    vertices = Scan(narrowed(np.concatenate(points), 0), color_bytes(np.concatenate(colors)))
    return with_surface(vertices, patches)


def _check_layout(file: BinaryIO) -> None:
    stored = bytes_left(file)
    check_complete(stored, _START.size, "header bytes")
    magic, version, size, json_size = _START.unpack(file.read(_START.size))
    if (magic, version) != (b"glTF", 2):
        raise InputError("it is not binary glTF 2")
    check_complete(stored, max(size, json_size), "bytes")
    layout = json.loads(file.read(json_size))
    if packings := _PACKINGS.intersection(layout.get("extensionsUsed", ())):
        raise InputError(f"it uses {min(packings)}: export it without compression")
    if any(not b.get("uri", "data:").startswith("data:") for b in layout.get("buffers", ())):
        raise InputError("it keeps its geometry in another file: export one self-contained GLB")
    accessors = layout.get("accessors", [])
    check_count(
        sum(
            accessors[primitive["attributes"]["POSITION"]]["count"]
            for node in layout.get("nodes", ())
            if "mesh" in node
            for primitive in layout["meshes"][node["mesh"]]["primitives"]
        )
    )
    # An accessor without data stands for zeros, which would all be allocated.
    check_count(sum(a["count"] for a in accessors if "bufferView" not in a), "implied values")


def _vertex_colors(part: Any, values: Array | None) -> Bytes:
    if values is None:  # Beside a material, they are kept elsewhere.
        values = getattr(getattr(part, "visual", None), "vertex_attributes", {}).get("color")
    if values is None or len(values) != len(part.vertices):
        return np.full((len(part.vertices), 3), UNKNOWN_GREY, np.uint8)
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    return np.rint(values[:, :3] * (255 / full)).clip(0, 255).astype(np.uint8)


def _patch(mesh: Any, first_vertex: int, textures: dict[int, Bytes]) -> Patch:
    from roomsense.formats.images import texture_pixels

    faces, uv = np.asarray(mesh.faces), getattr(mesh.visual, "uv", None)
    image = getattr(getattr(mesh.visual, "material", None), "baseColorTexture", None)
    if image is None or uv is None:
        return Patch(faces + first_vertex)
    if id(image) not in textures:
        textures[id(image)] = texture_pixels(image)
    return Patch(faces + first_vertex, textures[id(image)], np.asarray(uv)[faces])
