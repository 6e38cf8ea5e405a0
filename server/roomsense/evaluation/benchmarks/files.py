"""Reading each scan format, beside the usual library for it."""

import io
import json
import struct
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import trimesh

from roomsense.evaluation.benchmarks.hardware import traffic_ms
from roomsense.evaluation.benchmarks.rows import Row, optional
from roomsense.evaluation.benchmarks.scans import building, measured
from roomsense.formats.mesh import SAMPLE_SPACING
from roomsense.formats.scans import read_scan
from roomsense.support.arrays import Floats

_PLY = "ply\nformat {} 1.0\nelement vertex {}\n" + "property float {}\n" * 3 + "end_header\n"
_PCD = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
_TEXT_ROWS = 50_000  # Formatting is slow, so a text file repeats this many rows.
_MOST_FOR_PEERS = 1_000_000
_ROW = 1000


def file_formats(sizes: Sequence[int]) -> Iterator[Row]:
    open3d, pye57 = optional("open3d"), optional("pye57")
    peers: dict[str, Callable[[Path], object] | None] = {
        "Open3D": open3d and (lambda path: open3d.io.read_point_cloud(str(path))),
        "laspy": lambda path: laspy.read(path).xyz,
        "NumPy": np.load,
        "pye57": pye57
        and (lambda path: pye57.E57(str(path)).read_scan(0, ignore_missing_fields=True)),
        "trimesh": partial(trimesh.load, process=False),
        "trimesh, sampled": _load_and_sample,
    }
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            points = np.asarray(building(size).points)
            for name, peer, write in _FORMATS + _MESH_FORMATS * (size <= _MOST_FOR_PEERS):
                if name == "E57" and pye57 is None:  # It writes the file too.
                    continue
                write(path := Path(folder, f"scan.{name.split()[-1].lower()}"), points)
                if size == sizes[0]:
                    read_scan(path)  # The first call loads the kernels, so it is not timed.
                row = measured(f"{size:,} points", f"read {name}", partial(read_scan, path))
                row = replace(row, limit_ms=traffic_ms(path.stat().st_size + points.nbytes))
                if peer and size <= _MOST_FOR_PEERS:
                    read = peers[peer]
                    peer_ms = read and measured("", "", partial(read, path)).ours_ms
                    row = replace(row, peer=peer, peer_ms=peer_ms or None)
                path.unlink()
                yield row


def _lines(points: Floats, start: str = "") -> bytes:
    np.savetxt(text := io.BytesIO(), points[:_TEXT_ROWS], f"{start}%.4f %.4f %.4f")
    return text.getvalue() * (len(points) // _TEXT_ROWS)


def _ply(path: Path, points: Floats, is_text: bool) -> None:
    header = _PLY.format("ascii" if is_text else "binary_little_endian", len(points), *"xyz")
    path.write_bytes(header.encode() + (_lines(points) if is_text else points.tobytes()))


def _pcd(path: Path, points: Floats) -> None:
    header = f"{_PCD}WIDTH {len(points)}\nHEIGHT 1\nPOINTS {len(points)}\nDATA binary\n"
    path.write_bytes(header.encode() + points.tobytes())


def _las(path: Path, points: Floats) -> None:
    cloud = laspy.create(point_format=0)
    cloud.header.scales = [0.001] * 3
    cloud.x, cloud.y, cloud.z = points.T
    cloud.write(path)


def _e57(path: Path, points: Floats) -> None:
    import pye57

    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(
            {f"cartesian{a}": points[:, k].astype(float) for k, a in enumerate("XYZ")}
        )


def _sheet(points: Floats) -> trimesh.Trimesh:
    """A mesh of as many vertices, a centimetre apart, in rows of a thousand."""
    rows, columns = np.divmod(np.arange(len(points)), _ROW)
    first = np.flatnonzero((columns < _ROW - 1) & (rows < rows[-1]))[:, None, None]
    faces = first + np.array([(0, 1, _ROW), (1, _ROW + 1, _ROW)])
    vertices = np.column_stack([columns, points[:, 2], rows]) / 100
    return trimesh.Trimesh(vertices, faces.reshape(-1, 3), process=False)


def _gltf_text(points: Floats) -> bytes:
    scene = trimesh.Scene(trimesh.PointCloud(points))
    return trimesh.exchange.gltf.export_gltf(scene, embed_buffers=True)["model.gltf"]


def _load_and_sample(path: Path) -> None:
    mesh = trimesh.load_mesh(path, process=False)
    mesh.sample(int(mesh.area / SAMPLE_SPACING**2))


def _zipped(path: Path, points: Floats) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("scan.ply", trimesh.PointCloud(points).export(file_type="ply"))


def _packed_glb(path: Path, points: Floats, is_draco: bool) -> None:
    import DracoPy
    import meshopt

    mesh = _sheet(points)
    vertices, corners = mesh.vertices.astype("f4"), mesh.faces.astype("u4").ravel()
    primitive: dict[str, Any] = {"attributes": {"POSITION": 0}, "indices": 1}
    accessors: list[dict[str, Any]] = [
        {"componentType": 5126, "type": "VEC3", "count": len(vertices)},
        {"componentType": 5125, "type": "SCALAR", "count": len(corners)},
    ]
    if is_draco:
        binary = DracoPy.encode(vertices, mesh.faces)
        views: list[dict[str, Any]] = [{"buffer": 0, "byteLength": len(binary)}]
        primitive["extensions"] = {
            "KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}
        }
    else:
        binary, views = b"", []
        for accessor, rows, mode in zip(
            accessors, (vertices, corners), ("ATTRIBUTES", "TRIANGLES"), strict=True
        ):
            packed = meshopt.encode_gltf_buffer(rows, mode)
            about = {
                "buffer": 0,
                "byteOffset": len(binary),
                "byteLength": len(packed),
                "mode": mode,
            }
            about |= {"count": len(rows), "byteStride": rows.nbytes // len(rows)}
            accessor["bufferView"], binary = len(views), binary + packed
            views.append({"extensions": {"EXT_meshopt_compression": about}})
    layout = {
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}], "accessors": accessors, "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    }  # fmt: skip
    chunks = (json.dumps(layout).encode(), b" ", b"JSON"), (binary, b"\0", b"BIN")
    padded = [(chunk + fill * (-len(chunk) % 4), kind) for chunk, fill, kind in chunks]
    body = b"".join(struct.pack("<I4s", len(chunk), kind) + chunk for chunk, kind in padded)
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)


_FORMATS: list[tuple[str, str, Callable[[Path, Floats], object]]] = [
    ("binary PLY", "Open3D", partial(_ply, is_text=False)),
    ("text PLY", "Open3D", partial(_ply, is_text=True)),
    ("PCD", "Open3D", _pcd),
    ("XYZ", "Open3D", lambda path, points: path.write_bytes(_lines(points))),
    ("LAS", "laspy", _las),
    ("LAZ", "laspy", _las),
    ("NPY", "NumPy", np.save),
    ("OBJ", "trimesh", lambda path, points: path.write_bytes(_lines(points, "v "))),
    ("GLB", "trimesh", lambda path, points: trimesh.PointCloud(points).export(path)),
    ("text GLTF", "trimesh", lambda path, points: path.write_bytes(_gltf_text(points))),
    ("E57", "pye57", _e57),
    ("PLY in ZIP", "trimesh", _zipped),
]
# Ours also samples a mesh's surface, so its peer is asked to do that too.
_MESH_FORMATS: list[tuple[str, str, Callable[[Path, Floats], object]]] = [
    ("mesh PLY", "trimesh, sampled", lambda path, points: _sheet(points).export(path)),
    ("mesh GLB", "trimesh, sampled", lambda path, points: _sheet(points).export(path)),
    ("Draco GLB", "trimesh, sampled", partial(_packed_glb, is_draco=True)),
    ("meshopt GLB", "", partial(_packed_glb, is_draco=False)),
]
