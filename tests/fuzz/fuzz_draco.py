"""Draco in a GLB. Each input starts a process, so it would slow the other scans down."""

from fuzz_scans import read_as_upload
from test_gltf import square


def prepare(folder):
    seed = square("with_draco").write(folder / "seed.glb").read_bytes()
    start = seed.index(b"DRACO")

    def use(data):
        read_as_upload(folder, seed[:start] + data[: len(seed) - start] + seed[start + len(data) :])

    return [seed[start : seed.index(b"\x89PNG")]], use
