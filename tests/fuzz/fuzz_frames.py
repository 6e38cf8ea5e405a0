"""A client's message, as far as a cloud with its colours."""

import numpy as np

from roomsense.frames.compression import COMPRESSIONS, compress
from roomsense.frames.decode import decode
from roomsense.frames.jpeg import encode_jpeg
from roomsense.frames.packed import read_frame
from roomsense.protocol.requests import read_hello, read_request
from roomsense.support.packing import pack, unpack


def prepare(folder):
    rng = np.random.default_rng(0)
    pose = np.eye(4).ravel().tolist()
    camera = {"width": 4, "height": 3, "fx": 3.0, "fy": 3.0, "cx": 1.5, "cy": 1.0, "pose": pose}
    depth = {"camera": camera, "depth": rng.integers(0, 4000, 12, "u2").tobytes()}
    points = {"points": rng.random((12, 3), np.float32).tobytes()}
    image = {"camera": camera, "image": encode_jpeg(rng.integers(0, 255, (12, 16, 3), "u1"))}
    packed = [
        {"camera": camera, "compression": method, "depth": compress(rng.bytes(24), method)}
        | {"confidence": compress(bytes(12), method), "last_answer": {"id": 0, "round_trip_ms": 9}}
        for method in COMPRESSIONS
    ]
    frames = [
        *packed,
        depth,
        depth | {"confidence": rng.bytes(12), "time": 0.5},
        depth | image,
        points,
        points | {"colors": rng.bytes(36), "confidence": rng.bytes(12)},
        points | image | {"image_camera": camera},
    ]
    hello = {"type": "hello", "token": "t", "up": "z", "budget_ms": 20.0, "space": "a", "k": 1}
    anchor = {"type": "anchor", "name": "cup", "pose": pose, "data": b"red"}
    return [
        pack(hello),
        pack(anchor),
        *(pack({"type": "frame", "id": 1} | frame) for frame in frames),
    ], use


def use(data):
    message = unpack(data)
    read_request(data)
    if message["type"] != "frame":
        read_hello(message)
        return
    cloud = decode(read_frame(message, "y")).cloud
    assert np.isfinite(cloud.points).all()
    if cloud.view is not None:
        assert len(cloud.view.colors(cloud.points)) == len(cloud.points)
