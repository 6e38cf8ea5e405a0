"""A labelled surface, as files that Blender, Unity and other tools open."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from roomsense.geometry.rotations import TO_Z_UP
from roomsense.labels import class_colors
from roomsense.support.arrays import Array, Bytes


@dataclass(frozen=True, eq=False)
class LabelledMesh:
    vertices: Array
    triangles: Array  # counter-clockwise, seen from the front
    labels: Bytes  # one for each triangle
    classes: Sequence[str]
    up: str

    def glb(self) -> bytes:
        """A node for each class that is present. glTF has y up, so a mesh with z up is turned."""
        import trimesh  # It takes a moment to load.

        scene, turn = trimesh.Scene(), TO_Z_UP[self.up].T @ TO_Z_UP["y"]
        # glTF's vertices are float32, so the node carries what would cost them their precision.
        shift = np.rint(self.vertices.mean(axis=0) @ turn / 1000) * 1000
        for name, color, vertices, triangles in self._parts():
            part = trimesh.Trimesh(vertices @ turn - shift, triangles, process=False)
            linear = [*(color / 255) ** 2.2, 1.0]
            paint = trimesh.visual.material.PBRMaterial(
                name, baseColorFactor=linear, metallicFactor=0
            )
            part.visual = trimesh.visual.TextureVisuals(material=paint)
            scene.add_geometry(
                part, name, name, transform=trimesh.transformations.translation_matrix(shift)
            )
        return bytes(trimesh.exchange.gltf.export_glb(scene))

    def obj(self) -> bytes:
        """An object for each class that is present, with its colour on the vertices."""
        lines, first = [f"# Metres, {self.up} up\n"], 1
        for name, color, vertices, triangles in self._parts():
            vertex = "v %.4f %.4f %.4f {:.3f} {:.3f} {:.3f}\n".format(*color / 255)
            lines.append("o {}\n".format(re.sub(r"[^\w.-]", "_", name)))
            lines.append(vertex * len(vertices) % tuple(vertices.ravel().tolist()))
            lines.append(
                "f %d %d %d\n" * len(triangles) % tuple((triangles + first).ravel().tolist())
            )
            first += len(vertices)
        return "".join(lines).encode()

    def _parts(self) -> Iterator[tuple[str, Bytes, Array, Array]]:
        colors = class_colors(self.classes)
        for label in np.unique(self.labels):
            used, triangles = np.unique(self.triangles[self.labels == label], return_inverse=True)
            yield self.classes[label], colors[label], self.vertices[used], triangles.reshape(-1, 3)
