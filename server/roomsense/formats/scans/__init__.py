"""Point clouds and meshes, as apps and tools export them."""

import os
import re
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

from roomsense.formats.guards import MAX_POINTS, limited_to, reading
from roomsense.formats.ply.read import read_ply
from roomsense.formats.scan import Scan
from roomsense.formats.scans.archive import unpack_scan
from roomsense.formats.scans.e57 import read_e57
from roomsense.formats.scans.gltf import read_gltf
from roomsense.formats.scans.las import read_las
from roomsense.formats.scans.npy import read_npy
from roomsense.formats.scans.obj import read_obj
from roomsense.formats.scans.pcd import read_pcd
from roomsense.formats.scans.text import read_text
from roomsense.support.errors import InputError

_TEXT = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc", ".neu", ".csv", ".tsv", ".txt")
_READERS: dict[str, Callable[[Path], Scan]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    **dict.fromkeys(_TEXT, read_text),
    **dict.fromkeys((".las", ".laz"), read_las),
    ".npy": read_npy,
    ".obj": read_obj,
    **dict.fromkeys((".glb", ".gltf"), read_gltf),
    ".e57": read_e57,
}
SUFFIXES = (*_READERS, ".zip")

# The first that matches wins. The LAS reader finds out by itself whether a file is compressed.
_SIGNATURES = {
    ".ply": rb"\A\s*ply\s",
    ".las": rb"\ALASF",
    ".npy": rb"\A\x93NUMPY",
    ".glb": rb"\AglTF",
    ".e57": rb"\AASTM-E57",
    ".zip": rb"\APK(\x03\x04|\x05\x06)",
    ".gltf": rb"\A\s*\{",
    ".pcd": rb"^(# \.PCD|FIELDS )",
    ".obj": rb"^(v[ \t]+[-+.\d]|mtllib )",
    ".pts": rb"\A\s*\d+[ \t]*\r?$",
    ".xyz": rb"\A[^\x00-\x08]+\Z",
}


def read_scan(path: str | os.PathLike[str], most_points: int = MAX_POINTS) -> Scan:
    """Every point of the file, in order. The suffix gives the format.

    A file with over `most_points` is refused before it is unpacked. A file that is missing or
    cannot be used raises an InputError that names it.
    """
    path = Path(os.fsdecode(path))
    with reading(path), limited_to(most_points):
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError("it is a folder, and a scan is one file")
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"a scan's name must end in one of {', '.join(SUFFIXES)}")
        if path.suffix.lower() in _READERS or not status.st_size:
            return _read(path)
        with tempfile.TemporaryDirectory(prefix="roomsense-") as folder:
            inner = unpack_scan(path, set(_READERS), Path(folder))
            with reading(f"{inner.name} in {path}"):
                return _read(inner)


def _read(path: Path) -> Scan:
    if not path.stat().st_size:
        raise InputError("it is empty")
    scan = _READERS[path.suffix.lower()](path)
    if not len(scan.points):
        raise InputError("it holds no points")
    return scan


def sniff_suffix(head: bytes) -> str:
    """The suffix for a file that starts with these bytes; 4 kB of it are enough."""
    head = head.removeprefix(b"\xef\xbb\xbf")
    for suffix, signature in _SIGNATURES.items():
        if re.search(signature, head, re.MULTILINE):
            return suffix
    raise InputError(
        f"it is in none of the scan formats ({', '.join(SUFFIXES)})" if head else "it is empty"
    )
