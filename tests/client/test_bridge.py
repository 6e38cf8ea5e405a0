import io
import os
import plistlib
import signal
import socketserver
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import lzfse
import msgpack
import numpy as np
import pytest
from PIL import Image
from trimesh.transformations import quaternion_from_matrix

from helpers import is_class, share_called
from roomsense import Client, InputError, RoomsenseError
from roomsense.client.bridge import forward
from roomsense.client.record3d import Record3D
from scripted import scripted

SCALE = 5  # of the colour image against the depth
Z_TO_Y = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
QUARTER_TURN = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def as_the_app_sends(view):
    """In portrait, y up, with intrinsics for a larger colour image."""
    camera = view.frame.camera
    depth = np.rot90(view.frame.depth).astype(np.float32) / 1000
    pose = Z_TO_Y @ camera.pose @ QUARTER_TURN
    w, x, y, z = quaternion_from_matrix(pose)
    centre = (np.array([camera.cy, camera.width - 1 - camera.cx]) + 0.5) * SCALE - 0.5
    return SimpleNamespace(
        depth=depth,
        levels=(np.arange(depth.size) % 3).astype(np.uint8).reshape(depth.shape),
        rgb=np.full((*np.multiply(depth.shape, SCALE), 3), (200, 150, 100), np.uint8),
        lens={"fx": camera.fy * SCALE, "fy": camera.fx * SCALE, "tx": centre[0], "ty": centre[1]},
        pose={
            "qx": x,
            "qy": y,
            "qz": z,
            "qw": w,
            "tx": pose[0, 3],
            "ty": pose[1, 3],
            "tz": pose[2, 3],
        },
        matrix=pose,
    )


class FakeStream:
    def __init__(self, udids=("a",), answers=True, device_type=1):
        self.get_connected_devices = lambda: [SimpleNamespace(udid=udid) for udid in udids]
        self.connect = lambda device: answers
        self.get_device_type = lambda: device_type

    def deliver(self, shot):
        self.get_depth_frame, self.get_rgb_frame = shot.depth.copy, shot.rgb.copy
        self.get_confidence_frame = shot.levels.copy
        self.get_intrinsic_mat = lambda: SimpleNamespace(**shot.lens)
        self.get_camera_pose = lambda: SimpleNamespace(**shot.pose)
        self.on_new_frame()


def test_the_newest_frame_wins_and_gets_its_floor(server, views):
    view = max(views, key=lambda view: is_class(view, "floor").sum())
    stream = FakeStream()
    with Record3D(stream) as device, Client(server.url, budget_ms=0) as client:
        for each in [*views, view]:
            stream.deliver(as_the_app_sends(each))
        stream.on_stream_stopped()
        (frame,) = device.frames()
        floor = np.rot90(is_class(view, "floor").reshape(view.frame.shape))
        assert share_called("floor", client.label(frame), floor) > 0.9
        assert forward([frame] * 5, client) == 5


def test_frames_without_a_pose_are_skipped(views, caplog):
    stream, shot = FakeStream(), as_the_app_sends(views[0])
    shot.pose = dict.fromkeys(shot.pose, 0)
    with Record3D(stream) as device:
        stream.deliver(shot)
        stream.on_stream_stopped()
        assert not list(device.frames())
    assert "quaternion" in caplog.text


def test_what_is_wrong_with_the_device_is_named(views):
    with pytest.raises(RoomsenseError, match="no iPhone"):
        Record3D(FakeStream([]))
    with pytest.raises(InputError, match="--device one of a, b"):
        Record3D(FakeStream("ab"))
    with pytest.raises(RoomsenseError, match="USB streaming"):
        Record3D(FakeStream("ab", answers=False), "b")
    device = Record3D(stream := FakeStream(device_type=0))
    stream.deliver(as_the_app_sends(views[0]))
    with pytest.raises(RoomsenseError, match="front camera"):
        next(device.frames())


def usb_message(shot):
    Image.fromarray(shot.rgb).save(jpeg := io.BytesIO(), "JPEG")
    parts = [jpeg.getvalue(), *(lzfse.compress(a.tobytes()) for a in (shot.depth, shot.levels))]
    sizes = [*shot.rgb.shape[1::-1], *shot.depth.shape[::-1] * 2, *map(len, parts), 0, 1]
    body = struct.pack("<11I11f", *sizes, *shot.lens.values(), *shot.pose.values())
    body += b"".join(parts)
    return struct.pack(">12xI", len(body)) + body


@contextmanager
def usb_daemon(message, unplugged):
    """Stands in for usbmuxd and one phone behind it."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            length, *header = struct.unpack("<4I", self.rfile.read(16))
            is_list = plistlib.loads(self.rfile.read(length - 16))["MessageType"] == "ListDevices"
            phone = {"ConnectionType": "USB", "DeviceID": 1, "ProductID": 1, "SerialNumber": "a"}
            listing = {"DeviceList": [{"DeviceID": 1, "Properties": phone}]}
            reply = plistlib.dumps(listing if is_list else {"MessageType": "Result", "Number": 0})
            self.wfile.write(struct.pack("<4I", 16 + len(reply), *header) + reply)
            with suppress(OSError):
                while not (is_list or unplugged.wait(0.05)):
                    self.wfile.write(message)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as daemon:
        threading.Thread(target=daemon.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{daemon.server_address[1]}"
        finally:
            unplugged.set()
            daemon.shutdown()


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_the_command_with_the_real_package(views, is_interrupted):
    pytest.importorskip("record3d", reason="it is the `record3d` extra")
    shot, arrived, unplugged = as_the_app_sends(views[0]), threading.Event(), threading.Event()

    def script(peer):
        peer.greet()
        while True:
            peer.answer(peer.take())
            arrived.set()

    with scripted(script) as server, usb_daemon(usb_message(shot), unplugged) as daemon:
        command = [sys.executable, "-m", "roomsense", "bridge", "record3d", "--url", server.url]
        bridge = subprocess.Popen(
            command,
            env=os.environ | {"USBMUXD_SOCKET_ADDRESS": daemon},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            assert arrived.wait(60)
            bridge.send_signal(signal.SIGINT) if is_interrupted else unplugged.set()
            assert bridge.wait(60) == (130 if is_interrupted else 0)
        finally:
            bridge.kill()
    frame, camera = msgpack.unpackb(server.messages[0]), views[0].frame.camera
    assert frame["depth"] == np.rot90(views[0].frame.depth).tobytes()
    assert list(frame["confidence"][:4]) == [0, 127, 255, 0]
    assert frame["camera"].pop("pose") == pytest.approx(shot.matrix.ravel(), abs=1e-5)
    turned = [192, 256, camera.fy, camera.fx, camera.cy, 255 - camera.cx]
    assert list(frame["camera"].values()) == pytest.approx(turned)
    image = Image.open(io.BytesIO(frame["image"]))
    assert image.size == (480, 640)
    assert image.getpixel((0, 0)) == pytest.approx((200, 150, 100), abs=3)
