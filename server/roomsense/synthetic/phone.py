"""A simulated phone: depth, colour and true labels of a generated room."""

from collections.abc import Iterator

import numpy as np

from roomsense.formats.dataset import Example
from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.jit import kernel
from roomsense.geometry.rotations import look_rotation, yaw_rotation
from roomsense.labels import NO_LABEL
from roomsense.support.arrays import Array, Floats, Indices
from roomsense.synthetic.room import GeneratedRoom

_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
_FACE_SHADES = np.array([0.8, 0.9, 1.0], np.float32)
_IPHONE_FOCAL = 0.8  # in image widths


def phone_camera(
    position: Array, yaw: float, pitch: float, size: tuple[int, int] = (256, 192),
    focal: float = _IPHONE_FOCAL, roll: float = 0,
) -> Camera:  # fmt: skip
    """A camera in a z-up world. At yaw 0 it heads along +y; a negative pitch looks down."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = look_rotation(yaw, pitch) @ yaw_rotation(roll), position
    width, height = size
    return Camera(*size, focal * width, focal * width, (width - 1) / 2, (height - 1) / 2, pose)


def render(room: GeneratedRoom, camera: Camera) -> Example:
    rays = camera.pose[:3, :3] @ camera.pixel_rays
    eye = camera.pose[:3, 3]
    turns = np.array([yaw_rotation(yaw) for yaw in room.boxes[:, 6]])
    centres, halves = room.boxes[:, :3] - eye, room.boxes[:, 3:6]
    corners = centres[:, None] + (_CORNERS * halves[:, None]) @ turns.transpose(0, 2, 1)
    depth, box, face = _cast(
        (turns.transpose(0, 2, 1) @ rays).astype(np.float32),
        np.einsum("bji,bj->bi", turns, centres).astype(np.float32),
        halves.astype(np.float32),
        _windows(corners @ np.linalg.inv(rays).T, camera),
        camera.height,
        camera.width,
    )
    hit = np.isfinite(depth)
    millimetres = np.where(hit, depth * 1000 + 0.5, 0).astype(np.uint16)
    shaded = (room.colors[:, None] * _FACE_SHADES[:, None]).astype(np.uint8).reshape(-1, 3)
    frame = Frame(depth=millimetres, camera=camera, image=shaded.take(3 * box + face, 0), up="z")
    return Example(frame, np.where(hit, room.labels[box], NO_LABEL).astype(np.uint8))


def walk(room: GeneratedRoom, frames: int, size: tuple[int, int] = (256, 192)) -> Iterator[Example]:
    """One lap of the room at chest height, looking across it and nodding."""
    for angle in np.linspace(0, 2 * np.pi, frames, endpoint=False):
        x, y = 0.27 * room.size[:2] * (np.sin(angle), -np.cos(angle))
        pitch = -0.4 + 0.3 * np.sin(7 * angle)
        yield render(room, phone_camera(np.array([x, y, 1.45]), angle, pitch, size))


def lap_cameras(low: Array, high: Array, frames: int) -> Iterator[Camera]:
    """Two laps of this many frames in the room between two corners: looking across it, then out."""
    for step in range(2 * frames):
        angle = 2 * np.pi * step / frames
        x, y = (low + high)[:2] / 2 + 0.22 * (high - low)[:2] * (np.sin(angle), -np.cos(angle))
        turn, pitch = (
            np.pi * np.clip(4 * step / frames - 3.5, 0, 1),
            0.45 * np.sin(7.5 * angle) - 0.25,
        )
        yield phone_camera(np.array([x, y, low[2] + 1.5]), angle + turn, pitch)


def _windows(projected: Array, camera: Camera) -> Indices:
    """For each box, the first and past-the-last column and row that it may cover."""
    in_front = projected[..., 2] > 1e-3
    pixels = projected[..., :2] / np.maximum(projected[..., 2:], 1e-3)
    size = np.array([camera.width, camera.height])
    low, high = np.clip(pixels.min(axis=1), 0, size), np.clip(pixels.max(axis=1) + 1, 0, size)
    straddles = ~in_front.all(axis=1)
    low[straddles], high[straddles] = 0, size
    high[~in_front.any(axis=1)] = 0
    return np.column_stack([low, high]).astype(np.int32)


@kernel
def _cast(
    rays: Floats, centres: Floats, halves: Floats, windows: Indices, height: int, width: int
) -> tuple[Floats, Indices, Indices]:
    """Each pixel's depth, the box that it shows, and the axis of that box's face.

    A ray is inside a box where it is between all three pairs of the box's faces.
    """
    depth = np.full((height, width), np.inf, np.float32)
    boxes, faces = np.zeros((height, width), np.int32), np.zeros((height, width), np.int32)
    for box in range(len(centres)):
        for v in range(windows[box, 1], windows[box, 3]):
            for u in range(windows[box, 0], windows[box, 2]):
                enter, leave, face = np.float32(-np.inf), np.float32(np.inf), 0
                for axis in range(3):
                    ray = rays[box, axis, 0] * np.float32(u) + rays[box, axis, 1] * np.float32(v)
                    inverse = np.float32(1) / (ray + rays[box, axis, 2] + np.float32(1e-12))
                    middle, half = centres[box, axis] * inverse, halves[box, axis] * abs(inverse)
                    if middle - half > enter:
                        enter, face = middle - half, axis
                    leave = min(leave, middle + half)
                if 0 < enter <= leave and enter < depth[v, u]:
                    depth[v, u], boxes[v, u], faces[v, u] = enter, box, face
    return depth, boxes, faces
