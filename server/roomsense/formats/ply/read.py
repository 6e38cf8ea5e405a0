"""The vertices and faces of a PLY file, text or binary."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from roomsense.formats.columns import narrowed, scan_from_records
from roomsense.formats.companions import Textures
from roomsense.formats.mesh import Texturing, fan, strip, with_surface
from roomsense.formats.ply.body import Rows, read_body
from roomsense.formats.ply.header import read_header
from roomsense.formats.ply.splats import as_splat, unpacked_splat
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_CORNER_LISTS = ("vertex_indices", "vertex_index")
_UV_COLUMNS = ("texture_u", "texture_v"), ("s", "t"), ("u", "v")


def read_ply(path: Path, with_faces: bool = True) -> Scan:
    with path.open("rb") as file:
        header = read_header(file)
        vertex = next((element for element in header.elements if element.name == "vertex"), None)
        if vertex is None:
            raise InputError("it has no vertex element")
        wanted = {"vertex", "chunk"} | ({"face", "tristrips"} if with_faces else set())
        found = read_body(file, header, wanted)
    if "packed_position" in found["vertex"].names:
        return unpacked_splat(found["vertex"].scalars, found["chunk"].scalars)
    scan = as_splat(scan_from_records(found["vertex"].scalars))
    if not header.is_binary and all(p.kind == "f4" for p in vertex.properties if p.name in "xyz"):
        scan = replace(scan, points=narrowed(scan.points))
    if "tristrips" in found and (listed := _corner_list(found["tristrips"])):
        lengths, corners = listed
        return with_surface(scan, strip(np.insert(corners, np.cumsum(lengths), -1)))
    if "face" not in found or not (listed := _corner_list(found["face"])):
        return scan
    sides, corners = listed
    places, polygon_of = fan(sides)
    faces, rows = corners[places], found["face"]
    if not header.texture_names:
        return with_surface(scan, faces)
    # MeshLab gives texture coordinates for each corner, and other tools for each vertex.
    if "texcoord" in rows.lists and np.array_equal(rows.lists["texcoord"][0], 2 * sides):
        uv = rows.lists["texcoord"][1].astype(np.float32).reshape(-1, 2)[places]
    elif pair := next((pair for pair in _UV_COLUMNS if {*pair} <= scan.properties.keys()), None):
        uv = np.column_stack([scan.properties[name] for name in pair]).take(faces, 0, mode="clip")
    else:
        return with_surface(scan, faces)
    numbers = rows.scalars["texnumber"] if "texnumber" in rows.names else np.zeros(len(sides))
    images = list(map(Textures(path.parent).named, header.texture_names))
    return with_surface(scan, faces, Texturing(images, numbers.astype(int)[polygon_of], uv))


def _corner_list(rows: Rows) -> tuple[Array, Array] | None:
    """The number of corners in each row, and all their vertex numbers."""
    for name in _CORNER_LISTS:
        if name in rows.lists:
            return rows.lists[name][0], rows.lists[name][1].astype(np.int64)
    return None
