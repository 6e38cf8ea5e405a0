"""Live frames from the Record3D app, through the `record3d` package."""

import logging
import threading
from collections.abc import Iterator
from time import monotonic
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from roomsense.formats.images import wire_size
from roomsense.formats.recordings.poses import quaternion_pose
from roomsense.frames.frame import Camera, Frame
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError, RoomsenseError

_LIDAR = 1

log = logging.getLogger("roomsense")


class _Capture(NamedTuple):
    """The package's getters return copies, so these outlast the next frame."""

    time: float
    device_type: int
    depth: Array
    levels: Bytes
    rgb: Bytes
    lens: Any
    pose: Any


class Record3D:
    """Only the newest frame is kept, so a slow server skips frames and never lags."""

    def __init__(self, stream: Any, udid: str | None = None) -> None:
        self.captured = 0
        self._stream, self._changed = stream, threading.Condition()
        self._newest: _Capture | None = None
        self._is_closing = self._has_stopped = False
        stream.on_new_frame, stream.on_stream_stopped = self._capture, self._stopped
        if not stream.connect(_device(stream, udid)):
            raise RoomsenseError(
                "the device does not answer: open Record3D on it, and turn on USB streaming in "
                "its settings"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Called from here, `disconnect` can deadlock: it takes a lock that the package's own thread
        # holds while it waits to call Python. So that thread calls it, with its next frame.
        with self._changed:
            self._is_closing = True
            self._changed.wait_for(lambda: self._has_stopped, timeout=1)

    def frames(self, with_images: bool = True) -> Iterator[Frame]:
        """Ends when the device is unplugged or the app closes the stream."""
        has_warned = False
        while (capture := self._take()) is not None:
            if capture.device_type != _LIDAR:
                raise RoomsenseError("Record3D is using the front camera: switch it to LiDAR")
            try:
                yield _frame(capture, with_images)
            except InputError as error:
                if not has_warned:
                    log.warning("Skipping frames such as this one: %s", error)
                has_warned = True

    def _take(self) -> _Capture | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._has_stopped)
            capture, self._newest = self._newest, None
            return capture

    def _capture(self) -> None:
        """On the package's thread, which overwrites its buffers as soon as this returns."""
        stream = self._stream
        if self._is_closing:
            stream.disconnect()
            return
        capture = _Capture(
            monotonic(),
            stream.get_device_type(),
            stream.get_depth_frame(),
            stream.get_confidence_frame(),
            stream.get_rgb_frame(),
            stream.get_intrinsic_mat(),
            stream.get_camera_pose(),
        )
        with self._changed:
            self._newest = capture
            self.captured += 1
            self._changed.notify()

    def _stopped(self) -> None:
        with self._changed:
            self._has_stopped = True
            self._changed.notify()


def _device(stream: Any, udid: str | None) -> Any:
    devices = stream.get_connected_devices()
    if not devices:
        raise RoomsenseError(
            "no iPhone or iPad is on USB: plug one in, unlock it and trust this computer. "
            "Linux needs usbmuxd, and Windows iTunes"
        )
    chosen = [device for device in devices if udid in (None, device.udid)]
    if len(chosen) != 1:
        raise InputError(f"give --device one of {', '.join(device.udid for device in devices)}")
    return chosen[0]


def _frame(capture: _Capture, with_image: bool) -> Frame:
    lens, pose, (height, width, _) = capture.lens, capture.pose, capture.rgb.shape
    matrix = quaternion_pose((pose.tx, pose.ty, pose.tz), (pose.qx, pose.qy, pose.qz, pose.qw))
    # The intrinsics are the colour image's, and tx and ty its principal point.
    camera = Camera(width, height, lens.fx, lens.fy, lens.tx, lens.ty, matrix)
    image = None
    if with_image:
        size, bilinear = wire_size(width, height), Image.Resampling.BILINEAR
        image = np.asarray(Image.fromarray(capture.rgb).resize(size, bilinear, reducing_gap=1))
    confidence = (capture.levels * 127.5).astype(np.uint8)  # from ARKit's 0, 1, 2
    return Frame(
        depth=capture.depth,
        camera=camera.resized(*capture.depth.shape[::-1]),
        confidence=confidence if confidence.size else None,
        image=image,
        time=capture.time,
    )
