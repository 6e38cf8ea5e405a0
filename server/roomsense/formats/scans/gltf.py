"""glTF, as text or binary: every mesh in the scene, where the scene puts it."""

import math
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from roomsense.formats.columns import color_bytes, narrowed
from roomsense.formats.companions import Textures
from roomsense.formats.guards import check_count
from roomsense.formats.mesh import UNKNOWN_GREY, Texturing, fan, strip, with_surface
from roomsense.formats.scan import Scan
from roomsense.formats.scans.draco import DracoMesh, decode_draco
from roomsense.formats.scans.gltf_data import GltfData, JsonObject, inline, natural
from roomsense.frames.orientation import METRE
from roomsense.geometry.rotations import quaternion_rotation
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_DRACO = "KHR_draco_mesh_compression"


class _Part(NamedTuple):
    points: Array
    colors: Bytes | None
    faces: Array
    image: int  # -1 for none
    uv: Array | None  # for each vertex


def read_gltf(path: Path) -> Scan:
    data = GltfData(path)
    placed = _placed_primitives(data)
    packed = {
        natural(p["extensions"][_DRACO]["bufferView"])
        for p, _ in placed
        if _DRACO in p.get("extensions", ())
    }
    unpacked = decode_draco({view: bytes(data.view(view)) for view in packed})
    parts = [_part(data, primitive, pose, unpacked) for primitive, pose in placed]
    if not parts:
        raise InputError("its scene holds no mesh")
    colors = None
    if any(part.colors is not None for part in parts):
        own = [
            np.full(p.points.shape, UNKNOWN_GREY, "u1") if p.colors is None else p.colors
            for p in parts
        ]
        colors = color_bytes(np.concatenate(own))
    points = narrowed(np.concatenate([part.points for part in parts]), 0)
    firsts = np.cumsum([0, *(len(part.points) for part in parts)])
    faces = np.concatenate([p.faces + first for p, first in zip(parts, firsts, strict=False)])
    # The format defines y as up and the metre as its unit.
    vertices = Scan(points, colors, up="y", unit=METRE)
    return with_surface(vertices, faces, _texturing(data, parts, Textures(path.parent)))


def _placed_primitives(data: GltfData) -> list[tuple[JsonObject, Array]]:
    """Each use of a primitive, with its 4 x 4 pose. The totals are checked before any is read."""
    placed, points, corners = list[tuple[JsonObject, Array]](), 0, 0
    for mesh, pose in _placed_meshes(data):
        for primitive in data.item("meshes", mesh)["primitives"]:
            if (positions := primitive["attributes"].get("POSITION")) is not None:
                points += natural(data.item("accessors", positions)["count"])
                count = natural(
                    data.item("accessors", primitive.get("indices", positions))["count"]
                )
                mode = primitive.get("mode", _TRIANGLES)
                corners += count * {_TRIANGLES: 1, _STRIP: 3, _FAN: 3}.get(mode, 0)
                placed.append((primitive, pose))
                check_count(len(placed), "parts")
    check_count(points)
    check_count(corners // 3, "faces")
    return placed


def _placed_meshes(data: GltfData) -> Iterator[tuple[int, Array]]:
    layout, seen, uses = data.layout, set[int](), 0
    roots = (
        data.item("scenes", layout.get("scene", 0)).get("nodes", ()) if "scenes" in layout else ()
    )
    waiting = [(root, np.eye(4)) for root in reversed(roots)]
    while waiting:
        index, pose = waiting.pop()
        if natural(index) in seen:
            raise InputError("its nodes do not form a tree")
        seen.add(index)
        node = data.item("nodes", index)
        pose = pose @ _own_pose(node)
        waiting += [(child, pose) for child in reversed(node.get("children", ()))]
        copies = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        columns = {name.lower(): data.accessor(index) for name, index in copies.items()}
        count = min(map(len, columns.values()), default=1)
        check_count(uses := uses + count, "parts")
        for copy in range(count if "mesh" in node else 0):
            yield (
                node["mesh"],
                pose @ _own_pose({name: each[copy] for name, each in columns.items()}),
            )


def _own_pose(node: JsonObject) -> Array:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    pose = np.eye(4)
    pose[:3, :3] = quaternion_rotation(node.get("rotation", (0, 0, 0, 1))) * node.get("scale", 1)
    pose[:3, 3] = node.get("translation", 0)
    return pose


def _part(
    data: GltfData, primitive: JsonObject, pose: Array, unpacked: dict[int, DracoMesh]
) -> _Part:
    packing, attributes = primitive.get("extensions", {}).get(_DRACO), primitive["attributes"]
    draco = packing and unpacked[packing["bufferView"]]

    def column(name: str, width: int) -> Array:
        is_packed = draco and name in packing["attributes"]
        decoded = draco.attributes[packing["attributes"][name]] if is_packed else None
        values = data.accessor(attributes[name], decoded)
        if values.shape[1] < width or (name != "POSITION" and len(values) != len(points)):
            raise InputError(f"its {name} does not fit its vertices")
        return values[:, :width]

    points = column("POSITION", 3)
    if not np.array_equal(pose, np.eye(4)) or points.dtype.kind != "f":
        points = points @ pose[:3, :3].T + pose[:3, 3]
    colors = None
    if "COLOR_0" in attributes:
        full = (
            1 if (colors := column("COLOR_0", 3)).dtype.kind == "f" else np.iinfo(colors.dtype).max
        )
        colors = np.rint(colors * (255 / full)).clip(0, 255).astype(np.uint8)
    faces = draco.faces.astype(np.int64) if draco else _faces(data, primitive, len(points))
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(points):
        raise InputError(f"a face refers to a vertex that is not among its {len(points):,}")
    faces = faces[:, ::-1] if np.linalg.det(pose) < 0 else faces
    image, uv_name, to_image = _base_texture(data, primitive)
    if image < 0 or uv_name not in attributes:
        return _Part(points, colors, faces, -1, None)
    return _Part(points, colors, faces, image, column(uv_name, 2) @ to_image[:2] + to_image[2])


def _faces(data: GltfData, primitive: JsonObject, vertices: int) -> Array:
    if (mode := primitive.get("mode", _TRIANGLES)) not in (_TRIANGLES, _STRIP, _FAN):
        return np.empty((0, 3), np.int64)
    if "indices" in primitive:
        corners = data.accessor(primitive["indices"])[:, 0].astype(np.int64)
    else:
        corners = np.arange(vertices)
    if mode == _TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    return strip(corners) if mode == _STRIP else corners[fan(np.array([len(corners)]))[0]]


def _base_texture(data: GltfData, primitive: JsonObject) -> tuple[int, str, Array]:
    """Its image, the attribute with its coordinates, and the 3 x 2 map from those to ours."""
    material = data.item("materials", primitive["material"]) if "material" in primitive else {}
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    use = material.get("pbrMetallicRoughness", {}).get(
        "baseColorTexture", glossy.get("diffuseTexture")
    )
    if use is None:
        return -1, "", np.empty(0)
    texture = data.item("textures", use["index"])
    sources = [texture, *texture.get("extensions", {}).values()]
    image = next((natural(each["source"]) for each in sources if "source" in each), -1)
    change = use.get("extensions", {}).get("KHR_texture_transform", {})
    cos, sin = math.cos(angle := change.get("rotation", 0)), math.sin(angle)
    linear = np.diag(change.get("scale", (1, 1))) @ [[cos, -sin], [sin, cos]]
    # In glTF, v runs down the image.
    to_image = np.vstack([linear, np.subtract(change.get("offset", (0, 0)), (0, 1))]) * (1, -1)
    return image, f"TEXCOORD_{change.get('texCoord', use.get('texCoord', 0))}", to_image


def _texturing(data: GltfData, parts: list[_Part], textures: Textures) -> Texturing | None:
    if all(part.uv is None for part in parts):
        return None
    image = cache(partial(_image, data, textures))
    uv = [
        np.zeros((len(p.faces), 3, 2), "f4") if p.uv is None else p.uv.astype("f4")[p.faces]
        for p in parts
    ]
    return Texturing(
        [None if part.uv is None else image(part.image) for part in parts],
        np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts]),
        np.concatenate(uv),
    )


def _image(data: GltfData, textures: Textures, index: int) -> Bytes | None:
    about, name = data.item("images", index), f"image {index}"
    if "bufferView" in about:
        data.spend(len(view := data.view(natural(about["bufferView"]))))
        return textures.decoded(name, bytes(view))
    if about["uri"].startswith("data:"):
        return textures.decoded(name, inline(about["uri"]))
    return textures.named(unquote(about["uri"]))
