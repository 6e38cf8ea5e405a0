"""A labelled surface, as files that Blender, Unity and other tools open."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roomsense.geometry.rotations import TO_Z_UP, level_motion
from roomsense.labels import class_colors
from roomsense.support.arrays import Array, Bytes


class Solid(NamedTuple):
    """One thing of a scene."""

    name: str
    paint: str  # the class whose colour it has
    pose: Array  # 4 x 4, from its own axes, which have z up, to the world
    vertices: Array
    triangles: Array
    is_clear: bool


@dataclass(frozen=True, eq=False)
class LabelledMesh:
    vertices: Array
    triangles: Array  # counter-clockwise, seen from the front
    labels: Bytes  # one for each triangle
    classes: Sequence[str]
    up: str

    def glb(self, solids: Sequence[Solid] = ()) -> bytes:
        """One group has a node for each class that is present, and another the solids.

        glTF has y up, so a world with z up is turned.
        """
        import trimesh  # It takes a moment to load.

        file, paints = trimesh.Scene(), {}
        to_file = level_motion(0, 0)
        to_file[:3, :3] = TO_Z_UP["y"].T @ TO_Z_UP[self.up]

        def add(group: str, solid: Solid, color: Bytes, from_y_up: Array) -> None:
            """Its own axes get y up too, which is what editors expect of a node."""
            opacity = 0.3 if solid.is_clear else 1.0
            if (key := (solid.paint, solid.is_clear)) not in paints:
                paints[key] = trimesh.visual.material.PBRMaterial(
                    solid.paint, baseColorFactor=[*(color / 255) ** 2.2, opacity],
                    metallicFactor=0, alphaMode="BLEND" if solid.is_clear else None,
                )  # fmt: skip
            part = trimesh.Trimesh(solid.vertices @ from_y_up, solid.triangles, process=False)
            part.visual = trimesh.visual.TextureVisuals(material=paints[key])
            pose = to_file @ solid.pose
            pose[:3, :3] = pose[:3, :3] @ from_y_up
            if group not in file.graph:
                file.graph.update(group)
            file.add_geometry(part, solid.name, solid.name, group, pose)

        # glTF's vertices are float32, so the node carries what would cost them their precision.
        shift = np.rint(self.vertices.mean(axis=0) / 1000) * 1000
        for name, color, vertices, triangles in self._parts():
            part = Solid(name, name, level_motion(0, shift), vertices - shift, triangles, False)
            add("scanned mesh", part, color, to_file[:3, :3].T)
        names = tuple(dict.fromkeys([*self.classes, *(solid.paint for solid in solids)]))
        colors = dict(zip(names, class_colors(names), strict=True))
        for solid in solids:
            add("found scene", solid, colors[solid.paint], TO_Z_UP["y"])
        return bytes(trimesh.exchange.gltf.export_glb(file))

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
