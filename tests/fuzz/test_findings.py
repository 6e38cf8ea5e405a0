"""Inputs that once got past the checks on frames and rooms. Those for scans are in formats/."""

import json

import fuzz_frames
import fuzz_stored
import msgpack
import pytest

from roomsense.support.errors import InputError


def test_a_focal_length_that_overflows_float32(tmp_path):
    seeds, use = fuzz_frames.prepare(tmp_path)
    message = next(m for m in map(msgpack.unpackb, seeds) if "image" in m)
    message["camera"]["fx"] = 1e300
    with pytest.raises(InputError, match=r"camera\.fx"):
        use(msgpack.packb(message))


def test_a_saved_surface_without_area(tmp_path):
    seeds, use = fuzz_stored.prepare(tmp_path)
    seed = next(seed for seed in seeds if seed[1:2] == b"{")
    header = json.loads(seed[1:])
    header["scene"]["surfaces"][0]["polygon"] = [[0, 0, 0]] * 3
    with pytest.raises(InputError, match="surface"):
        use(seed[:1] + json.dumps(header).encode())
