"""Small clouds and files for the tests of scans and datasets."""

from functools import cache

import numpy as np

from roomsense.frames.decode import decode
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room

POINTS = np.array([[0.5, -1.25, 2], [3, 4.5, -0.125], [1.75, 0, 0.25], [-2, 1, 1.5]])
COLORS = np.array([[255, 250, 240], [0, 10, 5], [130, 128, 100], [60, 70, 90]], np.uint8)

_PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "u2": "ushort", "i4": "int"}


@cache
def room_points(seed=0):
    views = walk(generate_room(seed), 12, (48, 36))
    return np.concatenate([decode(view.frame).world_points() for view in views])


def write_ply(path, points, colors=None, encoding="binary_little_endian", faces=(), **others):
    columns = dict(zip("xyz", points.T, strict=True)) | others
    if colors is not None:
        columns |= dict(zip(("red", "green", "blue"), colors.T, strict=True))
    header = f"ply\nformat {encoding} 1.0\nelement vertex {len(points)}\n"
    for name, values in columns.items():
        header += f"property {_PLY_TYPES[values.dtype.str[1:]]} {name}\n"
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    if encoding == "ascii":
        rows = [*zip(*columns.values(), strict=True), *([len(face), *face] for face in faces)]
        body = "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()
    else:
        order = ">" if "big" in encoding else "<"
        kinds = [(name, values.dtype.newbyteorder(order)) for name, values in columns.items()]
        body = np.rec.fromarrays(list(columns.values()), kinds).tobytes()
        body += b"".join(bytes([len(f)]) + np.array(f, f"{order}i4").tobytes() for f in faces)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.encode() + body)
    return path


def assert_sample(scan, colors=COLORS):
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_array_equal(scan.colors, colors)
