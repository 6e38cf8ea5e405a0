"""Meshes that are packed with Draco.

The decoder allocates whatever a stream asks for, and cannot be given a limit. So it runs in a
process of its own, whose memory and time are capped.
"""

import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from roomsense.formats.guards import allowance, check_count
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

# Real meshes grow about fiftyfold, and the decoder's own tables are larger than its result.
_MOST_GROWTH, _LEAST_BYTES = 2000, 256 << 20
_SECONDS, _SECONDS_A_BYTE = 15, 5e-6
_WORKER = Path(__file__).with_name("draco_worker.py")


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
            [sys.executable, "-P", _WORKER], input=pickle.dumps((streams, most_bytes)),
            capture_output=True, timeout=_SECONDS + _SECONDS_A_BYTE * size, check=True,
        )  # fmt: skip
    except subprocess.SubprocessError as error:
        raise InputError("its Draco data is damaged, or unpacks to too much") from error
    meshes = {key: DracoMesh(*mesh) for key, mesh in pickle.loads(done.stdout).items()}
    check_count(sum(len(mesh.faces) for mesh in meshes.values()), "faces")
    return meshes
