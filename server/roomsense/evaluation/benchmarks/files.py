"""Reading each scan format, beside the usual library for it."""

import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import laspy
import numpy as np
import trimesh

from roomsense.evaluation.benchmarks.hardware import traffic_ms
from roomsense.evaluation.benchmarks.rows import Row, optional
from roomsense.evaluation.benchmarks.scans import building, measured
from roomsense.formats.scans import read_scan
from roomsense.support.arrays import Floats

_PLY = "ply\nformat {} 1.0\nelement vertex {}\n" + "property float {}\n" * 3 + "end_header\n"
_PCD = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
_TEXT_ROWS = 50_000  # Formatting is slow, so a text file repeats this many rows.
_MOST_FOR_PEERS = 1_000_000


def file_formats(sizes: Sequence[int]) -> Iterator[Row]:
    open3d = optional("open3d")
    peers: dict[str, Callable[[Path], object] | None] = {
        "Open3D": open3d and (lambda path: open3d.io.read_point_cloud(str(path))),
        "laspy": lambda path: laspy.read(path).xyz,
        "NumPy": np.load,
        "trimesh": partial(trimesh.load, process=False),
    }
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            points = np.asarray(building(size).points)
            for name, peer, write in _FORMATS:
                write(path := Path(folder, f"scan.{name.split()[-1].lower()}"), points)
                if size == sizes[0]:
                    read_scan(path)  # The first call loads the kernels, so it is not timed.
                row = measured(f"{size:,} points", f"read {name}", partial(read_scan, path))
                row = replace(row, limit_ms=traffic_ms(path.stat().st_size + points.nbytes))
                if size <= _MOST_FOR_PEERS:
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
]
