"""Our own formats: a recorded session, and a saved room.

An input's first byte chooses a whole file, or one part of it, which is given a sound checksum.
"""

import zipfile
from functools import partial

import fuzz_frames
import numpy as np

from roomsense.formats.recordings import open_recording, session_file
from roomsense.room.anchors import Anchor
from roomsense.room.mesh import mesh_of
from roomsense.room.room import Room
from roomsense.room.store import RoomStore
from roomsense.scene.describe import describe_room
from roomsense.support.packing import pack

VOXELS = 10_000


def small_room():
    room = Room(("floor", "wall", "table"), "z", VOXELS, "hall", "anchor")
    floor = np.mgrid[0:0.8:0.05, 0:0.8:0.05, 0:1].reshape(3, -1).T.astype(np.float32)
    seen = room.recall(np.ascontiguousarray(floor), np.eye(4), room.label_set)
    rows = np.zeros(len(floor), np.int32)
    room.fuse(seen, np.float32([0, 0, 1.4]), np.float32([[1, 0, 0]]), rows, 1.0)
    room.rebuild_field()
    room.anchors.put("cup", Anchor(np.eye(4), b"red"))
    assert describe_room(room)["surfaces"]
    return room


def prepare(folder):
    store, session = RoomStore(folder), folder / f"a{session_file.SUFFIX}"
    store.save(small_room())
    with zipfile.ZipFile(store.path("hall")) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def play(content):
        session.write_bytes(content)
        for time, _ in open_recording(session).frames(True):
            assert 0 <= time < np.inf

    def with_message(message):
        messages = enumerate([message, pack({"type": "reset"}), message])
        return session_file.opening({}) + b"".join(session_file.entry(*m) for m in messages)

    def load(content=None):
        if content is not None:
            store.path("hall").write_bytes(content)
        assert len(store.entries()) == 1
        room = store.load("hall", VOXELS)
        assert np.isfinite(room.to_world(room.changes(0).points)).all()
        describe_room(room)
        mesh_of(room, room.label_set).changes(room, 0)

    def load_with(name, content):
        with zipfile.ZipFile(store.path("hall"), "w") as archive:
            for each in (members | {name: content}).items():
                archive.writestr(*each)
        load()

    frames = fuzz_frames.prepare(folder)[0][2:]
    choices = [
        (play, with_message(frames[0])),
        *((lambda message: play(with_message(message)), frame) for frame in frames[2::3]),
        (load, store.path("hall").read_bytes()),
        *((partial(load_with, name), content) for name, content in members.items()),
    ]

    def use(data):
        choices[int.from_bytes(data[:1]) % len(choices)][0](data[1:])

    return [bytes([number]) + seed for number, (_, seed) in enumerate(choices)], use
