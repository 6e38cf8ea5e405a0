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
    # The colours are taken first, because building the scene wraps 16-bit values round to 8 bits.
    stored_colors = {
        name: geometry.pop("vertex_colors", None) for name, geometry in stored["geometry"].items()
    }
    scene = trimesh.load_scene(stored)
    points, colors, parts, count = [np.empty((0, 3))], [np.empty((0, 3), np.uint8)], [], 0
    textures: dict[int, Bytes] = {}
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        geometry = scene.geometry[name]
        points.append(trimesh.transform_points(geometry.vertices, transform))
        colors.append(_vertex_colors(geometry, stored_colors.get(name)))
        if isinstance(geometry, trimesh.Trimesh):
            parts.append(_mesh_part(geometry, count, textures))
        count += len(geometry.vertices)
    vertices = Scan(narrowed(np.concatenate(points), 0), color_bytes(np.concatenate(colors)))
    return with_surface(vertices, parts)


def _vertex_colors(geometry: Any, values: Array | None) -> Bytes:
    if values is None:  # trimesh keeps the colours elsewhere if the mesh has a material.
        values = getattr(getattr(geometry, "visual", None), "vertex_attributes", {}).get("color")
    if values is None or len(values) != len(geometry.vertices):
        return np.full((len(geometry.vertices), 3), UNKNOWN_GREY, np.uint8)
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    return np.rint(values[:, :3] * (255 / full)).clip(0, 255).astype(np.uint8)


def _mesh_part(mesh: Any, first_vertex: int, textures: dict[int, Bytes]) -> MeshPart:
    from roomsense.formats.images import texture_pixels

    faces, uv = np.asarray(mesh.faces), getattr(mesh.visual, "uv", None)
    image = getattr(getattr(mesh.visual, "material", None), "baseColorTexture", None)
    if image is None or uv is None:
        return MeshPart(faces + first_vertex)
    if id(image) not in textures:
        textures[id(image)] = texture_pixels(image)
    return MeshPart(faces + first_vertex, textures[id(image)], np.asarray(uv)[faces])
