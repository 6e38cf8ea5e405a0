import tracemalloc
import zlib
from compression import zstd
from dataclasses import replace

import numpy as np
import pytest

from roomsense import Camera, Frame
from roomsense.frames.compression import COMPRESSIONS, compress
from roomsense.frames.packed import frame_template, read_frame, template_without, with_id
from roomsense.protocol.requests import read_request
from roomsense.support.errors import InputError
from roomsense.support.packing import pack, unpack


def message_of(frame, method):
    return unpack(with_id(frame_template(frame, method), 1))


@pytest.mark.parametrize("method", COMPRESSIONS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (31, 47)])
def test_any_arrays_come_back_exactly(method, shape):
    rng = np.random.default_rng(0)
    depth = rng.choice(np.uint16([0, 1, 32767, 32768, 65535, *rng.integers(65536, size=5)]), shape)
    colors = rng.integers(256, size=(*shape, 3), dtype=np.uint8)
    camera = Camera(*shape[::-1], 20, 20, shape[1] / 2 - 0.5, shape[0] / 2 - 0.5, np.eye(4))
    frame = Frame(depth=depth, camera=camera, colors=colors, confidence=colors[..., 0])
    points = Frame(points=rng.random((5, 3), np.float32), confidence=np.uint8([1, 2, 3, 4, 5]))
    for given in frame, points:
        read = read_frame(message_of(given, method), "y")
        for name in "depth", "points", "colors", "confidence":
            np.testing.assert_array_equal(getattr(read, name), getattr(given, name))


@pytest.mark.parametrize("method", COMPRESSIONS)
def test_a_bomb_is_refused_without_being_unpacked(views, method):
    message = message_of(views[0].frame, method) | {"depth": compress(bytes(50 << 20), method)}
    tracemalloc.start()
    with pytest.raises(InputError, match="depth unpacks to more than the 98304 bytes"):
        read_frame(message, "z")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize("method", COMPRESSIONS)
def test_damage_is_named(views, method):
    message = message_of(views[0].frame, method)
    for depth, cause in (
        (message["depth"][:-9], "not exactly one whole"),
        (message["depth"] + b"more", "not exactly one whole"),
        (views[0].frame.depth.tobytes(), f"depth is not valid {method}"),
        (compress(bytes(10), method), "depth has 10 bytes; expected 98304"),
    ):
        with pytest.raises(InputError, match=cause):
            read_frame(message | {"depth": depth}, "z")
    with pytest.raises(InputError, match=r"compression: .*'zstd' or 'deflate'"):
        read_frame(message | {"compression": "lz4"}, "z")


def test_other_levels_are_read_but_not_a_huge_window(views):
    message = message_of(views[0].frame, "deflate")
    planes = zlib.decompress(message["depth"])

    def read_streamed(options):
        writer = zstd.ZstdCompressor(options=options)
        changes = {"compression": "zstd", "depth": writer.compress(planes) + writer.flush()}
        return read_frame(message | changes, "z").depth

    best = read_streamed({zstd.CompressionParameter.compression_level: 12})
    np.testing.assert_array_equal(best, read_frame(message, "z").depth)
    with pytest.raises(InputError, match="too much memory"):
        read_streamed({zstd.CompressionParameter.window_log: 27})


def test_a_large_frame_counts_as_large_however_small_it_packs(views):
    camera = views[0].frame.camera.resized(1024, 768)
    data = pack(message_of(Frame(depth=np.ones((768, 1024), np.uint16), camera=camera), "zstd"))
    assert len(data) < 1000
    assert read_request(data).size == 2 * 1024 * 768


@pytest.mark.parametrize("fields", [0, 9, 20])
def test_fields_are_added_to_and_taken_from_a_template(views, fields):
    more = {f"field{number}": [number] for number in range(fields)}
    frame = views[0].frame
    whole = with_id(frame_template(frame), 70_000, more)
    assert unpack(whole) == message_of(frame, None) | more | {"id": 70_000}
    bare = with_id(template_without(whole, ["image", *more]), 1, more)
    assert unpack(bare) == message_of(replace(frame, image=None), None) | more
