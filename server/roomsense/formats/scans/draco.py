"""Meshes that are packed with Draco.

The decoder allocates whatever a stream asks for, and cannot be given a limit. So it runs in a
process of its own, whose memory and time are capped.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

from roomsense.formats.guards import allowance, check_count
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

# Real meshes grow about fiftyfold, and the decoder's own tables are larger than its result.
_MOST_GROWTH, _LEAST_BYTES = 2000, 256 << 20
_SECONDS, _SECONDS_A_BYTE = 15, 5e-6
_WORKER = "from roomsense.formats.scans.draco import work; work()"


class DracoMesh(NamedTuple):
    faces: Array
    attributes: dict[int, Array]  # by their ids in the stream


def decode_draco(streams: dict[int, bytes]) -> dict[int, DracoMesh]:
    if not streams:
        return {}
    size = sum(map(len, streams.values()))
    check_count(size, "unpacked bytes")
    most_bytes = min(_LEAST_BYTES + _MOST_GROWTH * size, 2 * allowance("unpacked bytes"))
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _WORKER], input=pickle.dumps((streams, most_bytes)),
            capture_output=True, timeout=_SECONDS + _SECONDS_A_BYTE * size, check=True,
        )  # fmt: skip
    except subprocess.SubprocessError as error:
        raise InputError("its Draco data is damaged, or unpacks to too much") from error
    meshes: dict[int, DracoMesh] = pickle.loads(done.stdout)
    check_count(sum(len(mesh.faces) for mesh in meshes.values()), "faces")
    return meshes


def work() -> None:
    import DracoPy
    import psutil

    streams, most_bytes = pickle.load(sys.stdin.buffer)
    with suppress(ImportError, ValueError):  # Only Linux is sure to keep this limit.
        import resource

        most = psutil.Process().memory_info().vms + most_bytes
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    meshes = {}
    for key, stream in streams.items():
        mesh = DracoPy.decode(stream)
        meshes[key] = DracoMesh(mesh.faces, {a["unique_id"]: a["data"] for a in mesh.attributes})
    pickle.dump(meshes, sys.stdout.buffer)
