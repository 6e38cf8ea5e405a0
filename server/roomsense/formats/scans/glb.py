"""Binary glTF: the vertices of every mesh in the scene, where the scene puts them."""

from pathlib import Path
from typing import Any

import numpy as np

from roomsense.formats.columns import color_bytes, narrowed
from roomsense.formats.mesh import UNKNOWN_GREY, MeshPart, with_surface
from roomsense.formats.scan import Scan
from roomsense.formats.scans.glb_layout import check_layout
from roomsense.support.arrays import Array, Bytes


def read_glb(path: Path) -> Scan:
    with path.open("rb") as file:
        check_layout(file)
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
        points.append(trimesh.transform_points(part.vertices, transform))
        colors.append(_vertex_colors(part, tints.get(name)))
        if isinstance(part, trimesh.Trimesh):
            patches.append(_patch(part, count, textures))
        count += len(part.vertices)
    vertices = Scan(narrowed(np.concatenate(points), 0), color_bytes(np.concatenate(colors)))
    return with_surface(vertices, patches)


def _vertex_colors(part: Any, values: Array | None) -> Bytes:
    if values is None:  # Beside a material, they are kept elsewhere.
        values = getattr(getattr(part, "visual", None), "vertex_attributes", {}).get("color")
    if values is None or len(values) != len(part.vertices):
        return np.full((len(part.vertices), 3), UNKNOWN_GREY, np.uint8)
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    return np.rint(values[:, :3] * (255 / full)).clip(0, 255).astype(np.uint8)


def _patch(mesh: Any, first_vertex: int, textures: dict[int, Bytes]) -> MeshPart:
    from roomsense.formats.images import texture_pixels

    faces, uv = np.asarray(mesh.faces), getattr(mesh.visual, "uv", None)
    image = getattr(getattr(mesh.visual, "material", None), "baseColorTexture", None)
    if image is None or uv is None:
        return MeshPart(faces + first_vertex)
    if id(image) not in textures:
        textures[id(image)] = texture_pixels(image)
    return MeshPart(faces + first_vertex, textures[id(image)], np.asarray(uv)[faces])
