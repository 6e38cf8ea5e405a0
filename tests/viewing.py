"""A viewer without a browser, and rooms to view."""

from contextlib import contextmanager

import msgpack
import numpy as np
from websockets.sync.client import connect

from roomsense.geometry.voxels import cell_keys
from roomsense.labels import NO_LABEL, NYU40
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.store import RoomStore
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room


class Viewer:
    """Follows docs/viewer.md."""

    def __init__(self, socket):
        self.socket, self.sources, self.updates = socket, None, []
        self.voxels, self.frames, self.objects, self.classes = {}, [], [], None

    def send(self, kind, **fields):
        self.socket.send(msgpack.packb({"type": kind, **fields}))

    def receive(self, timeout=60):
        return msgpack.unpackb(self.socket.recv(timeout))

    def until(self, condition):
        while not condition():
            self.apply(self.receive())
            self.send("ack")

    def apply(self, update):
        self.updates.append(update)
        self.sources = update.get("sources", self.sources)
        if "start" in update:
            self.voxels, self.frames, self.objects = {}, [], []
            self.classes = [entry["name"] for entry in update["start"]["classes"]]
        self.frames += update.get("frames", [])
        self.objects = update.get("objects", self.objects)
        if voxels := update.get("voxels"):
            points = np.frombuffer(voxels["points"], "<f4").reshape(-1, 3)
            slots = np.frombuffer(voxels["slots"], "<u4").tolist()
            for slot, point, label in zip(slots, points, voxels["labels"], strict=True):
                self.voxels[slot] = point, label
                if label == NO_LABEL:
                    del self.voxels[slot]

    def watch_session(self, client):
        self.send("watch", source=f"session:{client.ready['session'][:8]}")

    def points(self, name):
        label = self.classes.index(name)
        return np.array([point for point, each in self.voxels.values() if each == label])


def site(server):
    return server.url.replace("ws", "http", 1).removesuffix("v1/stream")


@contextmanager
def viewing(server, token=None, **options):
    url = server.url.replace("/v1/stream", "/v1/viewer")
    with connect(url, proxy=None, max_size=None, **options) as socket:
        viewer = Viewer(socket)
        viewer.send("hello", token=token)
        viewer.greeting = viewer.receive()
        yield viewer


def steady_walk(count, seed=13):
    """The start of a lap, in steps small enough for the server to trust each pose."""
    views = walk(generate_room(seed), 120, (128, 96))
    return [next(views).frame for _ in range(count)]


def save_hall(folder, name, columns, rows):
    """A saved room that is only a floor, with a voxel for each column and row, 1.45 m down."""
    x, y = np.mgrid[:columns, :rows].reshape(2, -1) - np.array([[columns // 2], [rows // 2]])
    points = (VOXEL * np.column_stack([x, y, np.full(len(x), -29)])).astype(np.float32)
    evidence = np.zeros((len(x), len(NYU40)), np.uint8)
    evidence[:, NYU40.index("floor")] = 255
    room = Room(NYU40, "z", name=name, space="hall")
    room.origin = np.array([0, 0, 1.45])
    weights, toward = np.ones(len(x)), np.tile([0, 0, 1], (len(x), 1))
    fields = {"points": points, "evidence": evidence, "weights": weights, "toward": toward}
    room.restore(cell_keys(points, VOXEL), np.ones(len(x), np.int64), fields)
    RoomStore(folder).save(room)
