"""Writes three views of a generated room in each app's layout, as that app documents it."""

import io
import json
from dataclasses import replace
from fractions import Fraction
from functools import cache

import av
import lzfse
import numpy as np
import OpenEXR
from PIL import Image
from scipy.spatial.transform import Rotation

from roomsense.frames.motion import in_other_world
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import generate_room

TIMES = (0.0, 0.1, 0.3)
SHADES = (40, 120, 200)  # Each view's picture is one grey.
LEVELS = np.arange(48 * 64, dtype=np.uint8).reshape(48, 64) % 3
FLIP = np.diag([1, -1, -1, 1])


@cache
def views(up="y"):
    room, world = generate_room(1), np.eye(4)
    world[:3, :3] = TO_Z_UP[up].T
    cameras = (
        phone_camera(np.array([0.1 * i, 0.2, 1.4]), 0.3 + 0.2 * i, -0.4, (64, 48), roll=0.1)
        for i in range(3)
    )
    frames = (render(room, replace(camera, cx=30.0, fy=52.0)).frame for camera in cameras)
    return [replace(in_other_world(frame, world), up=up) for frame in frames]


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def picture(index, size=(1280, 960)):
    return np.full((*size[::-1], 3), SHADES[index], np.uint8)


def lens(scale):
    camera = views()[0].camera
    centre = [(value + 0.5) * scale - 0.5 for value in (camera.cx, camera.cy)]
    return [camera.fx * scale, camera.fy * scale, *centre]


def axis_angle(rotation):
    skew = rotation - rotation.T
    axis = np.array([skew[2, 1], skew[0, 2], skew[1, 0]])
    return axis / np.linalg.norm(axis), np.arccos((np.trace(rotation) - 1) / 2)


def position_and_quaternion(pose):
    axis, angle = axis_angle(pose[:3, :3])
    return [*pose[:3, 3], *axis * np.sin(angle / 2), np.cos(angle / 2)]


def joined(values, separator=" "):
    return separator.join(map(str, values)) + "\n"


def video(path, indices, first_time=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=60)
        codec = stream.codec_context
        codec.width, codec.height, codec.gop_size = 1280, 960, 1
        for time, index in enumerate(indices, first_time):
            frame = av.VideoFrame.from_ndarray(picture(index), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 60)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def stray(folder, version="2023"):
    fx, fy, cx, cy = lens(20)
    header = "x, y, z, qx, qy, qz, qw"
    header = header if version == "2021" else f"timestamp, frame, {header}"
    if version == "2026":
        header += ", fx, fy, cx, cy, distortion_center_x, distortion_center_y"
    else:
        write(folder, "camera_matrix.csv", f"{fx}, 0, {cx}\n0, {fy}, {cy}\n0, 0, 1")
    odometry = header + "\n"
    for i, view in enumerate(views()):
        row = position_and_quaternion(view.camera.pose @ FLIP)
        if version == "2021":
            np.save(buffer := io.BytesIO(), view.depth)
            write(folder, f"depth/{i:06}.npy", buffer.getvalue())
        else:
            row = [500 + TIMES[i], f"{i:06}", *row]
            write(folder, f"depth/{i:06}.png", view.depth)
        odometry += joined(row + ([fx, fy, cx, cy, "", ""] if version == "2026" else []), ", ")
        write(folder, f"confidence/{i:06}.png", LEVELS)
    write(folder, "odometry.csv", odometry)
    video(folder / "rgb.mp4", range(3))


def record3d_metadata():
    fx, fy, cx, cy = lens(20)
    poses = [np.roll(position_and_quaternion(view.camera.pose), -3).tolist() for view in views()]
    matrix = [fx, 0, 0, 0, fy, 0, cx, cy, 1]
    return json.dumps({"w": 1280, "h": 960, "K": matrix, "poses": poses, "frameTimestamps": TIMES})


def record3d(folder):
    write(folder, "metadata", record3d_metadata())
    for i, view in enumerate(views()):
        write(folder, f"rgbd/{i}.depth", lzfse.compress((view.depth / 1e3).astype("<f4").tobytes()))
        write(folder, f"rgbd/{i}.conf", lzfse.compress(LEVELS.tobytes()))
        write(folder, f"rgbd/{i}.jpg", picture(i))


def record3d_of(folder, frames, world):
    """As the app wrote it in 2022, with the poses in the coordinates that `world` leads to."""
    lens, poses = frames[0].camera, [world @ frame.camera.pose for frame in frames]
    turns = [Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True) for pose in poses]
    meta = {
        "w": lens.width, "h": lens.height, "fps": 2,
        "K": [lens.fx, 0, 0, 0, lens.fy, 0, lens.cx, lens.cy, 1],
        "poses": [[*turn, *pose[:3, 3]] for turn, pose in zip(turns, poses, strict=True)],
    }  # fmt: skip
    write(folder, "metadata", json.dumps(meta))
    for i, frame in enumerate(frames):
        write(
            folder, f"rgbd/{i}.depth", lzfse.compress((frame.depth / 1e3).astype("<f4").tobytes())
        )


def record3d_exr(folder):
    write(folder, "metadata.json", record3d_metadata())
    (folder / "depth").mkdir()
    for i, view in enumerate(views()):
        with OpenEXR.File({}, {"R": (view.depth / 1e3).astype(np.float32)}) as file:
            file.write(str(folder / f"depth/{i}.exr"))
        write(folder, f"rgb/{i}.jpg", picture(i))


def scanner_app(folder):
    fx, fy, cx, cy = lens(20)
    for i, view in enumerate(views()):
        record = {
            "time": 90 + TIMES[i],
            "intrinsics": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
            "cameraPoseARFrame": view.camera.pose.ravel().tolist(),
        }
        write(folder, f"frame_{i:05}.json", json.dumps(record))
        write(folder, f"frame_{i:05}.jpg", picture(i))
        write(folder, f"depth_{i:05}.png", view.depth)
        write(folder, f"conf_{i:05}.png", LEVELS)


def polycam(folder):
    for i, view in enumerate(views()):
        stem = 950_000 + round(TIMES[i] * 1e6)  # Sorting these as text would be wrong.
        record = dict(zip(("fx", "fy", "cx", "cy"), lens(20), strict=True), width=1280, height=960)
        record |= {f"t_{r}{c}": view.camera.pose[r, c] for r in range(3) for c in range(4)}
        write(folder, f"keyframes/cameras/{stem}.json", json.dumps(record))
        write(folder, f"keyframes/images/{stem}.jpg", picture(i))
        write(folder, f"keyframes/depth/{stem}.png", view.depth)
        write(folder, f"keyframes/confidence/{stem}.png", np.uint8([0, 127, 255])[LEVELS])


def arkitscenes(folder):
    trajectory = ""
    for i, view in enumerate(views("z")):
        to_camera = np.linalg.inv(view.camera.pose @ FLIP)
        axis, angle = axis_angle(to_camera[:3, :3])
        trajectory += joined([7.0012 + TIMES[i], *axis * angle, *to_camera[:3, 3]])
        stem = f"4101_{7 + TIMES[i]:.3f}"
        write(folder, f"lowres_depth/{stem}.png", view.depth)
        write(folder, f"lowres_depth/4101_{7.017 + TIMES[i]:.3f}.png", view.depth * 0)
        write(folder, f"lowres_wide/{stem}.png", picture(i, (64, 48)))
        write(folder, f"confidence/{stem}.png", LEVELS)
        write(folder, f"lowres_wide_intrinsics/{stem}.pincam", joined([64, 48, *lens(1)]))
    write(folder, "lowres_wide.traj", trajectory)


def tum(folder):
    lists = dict.fromkeys(("depth", "rgb", "groundtruth"), "# file: 'freiburg3_xyz.bag'\n")
    for i, view in enumerate(views("z")):
        time = 1305031102 + TIMES[i]
        write(folder, f"depth/{time}.png", view.depth * np.uint16(5))
        write(folder, f"rgb/{time}.png", picture(i, (640, 480)))
        lists["depth"] += joined([time, f"depth/{time}.png"])
        lists["rgb"] += joined([time + 0.015, f"rgb/{time}.png"])
        pose = position_and_quaternion(view.camera.pose @ FLIP)
        lists["groundtruth"] += joined([time - 0.003, *pose])
        lists["groundtruth"] += joined([time + 0.007, 9, 9, 9, 0, 0, 0, 1])
    for name, text in lists.items():
        write(folder, f"{name}.txt", text)
