"""What each platform would give for a view of one room, and the frame that must result.

World points come from rays cast in the platform's own terms, never from the frame's fields.
"""

import numpy as np
from scipy.spatial.transform import Rotation

MIRROR = np.diag([1.0, 1, -1, 1])


def pose(position, yaw, pitch=0, roll=0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True).as_matrix()
    matrix[:3, 3] = position
    return matrix


def anchor(position, yaw, tilt=(0, 0)):
    """An anchor that leans about a level axis, and the upright one that poses are relative to."""
    upright, lean = pose(position, yaw), np.eye(4)
    lean[:3, :3] = Rotation.from_rotvec([tilt[0], 0, tilt[1]], degrees=True).as_matrix()
    return upright @ lean, upright


def _quaternion(matrix):
    return {"position": matrix[:3, 3], "quaternion": Rotation.from_matrix(matrix[:3, :3]).as_quat()}


def _centres(width, height):
    """Each pixel's centre, from 0 to 1."""
    return np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)


def _cast(camera, x, y, z):
    """Depths and points in a room with its floor at y = -1.4 and its far wall 40 m away."""
    rays = np.stack(np.broadcast_arrays(x, y, z), -1) @ camera[:3, :3].T
    sides = np.where(rays > 0, [11, 1.3, 4], [-3, -1.4, -40])
    depth = ((sides - camera[:3, 3]) / rays).min(-1)
    return depth, camera[:3, 3] + rays * depth[..., None]


def _pinhole_rays(width, height, k, x, y):
    return (x * width - 0.5 - k["cx"]) / k["fx"], (k["cy"] + 0.5 - y * height) / k["fy"], -1


def _scaled(k, width, height):
    sx, sy = width / k["width"], height / k["height"]
    return {
        "width": width, "height": height, "fx": k["fx"] * sx, "fy": k["fy"] * sy,
        "cx": (k["cx"] + 0.5) * sx - 0.5, "cy": (k["cy"] + 0.5) * sy - 0.5,
    }  # fmt: skip


def _plane(values, padding, gap=0):
    """A buffer whose padding is not zero and, as on Android, whose last row has none."""
    height, width = values.shape
    step = values.itemsize + gap
    data = np.full(height * (width * step + padding), 0xEE, np.uint8)
    strides = width * step + padding, step
    np.ndarray(values.shape, values.dtype, data, strides=strides)[:] = values
    size = {"width": width, "height": height, "row_stride": strides[0], "pixel_stride": step}
    return {**size, "data": data[: len(data) - padding - gap].tobytes()}


def _millimetres(metres):
    scaled = np.rint(np.asarray(metres, float) * 1000)
    return np.where((scaled > 0) & (scaled <= 65535), scaled, 0).astype("<u2")


def _points(world, depth, upright=None, in_image=None):
    height, width = depth.shape
    to_anchor = np.eye(4) if upright is None else np.linalg.inv(upright)
    points = []
    for u, v in [(0, 0), (width - 1, 0), (width // 2, 4), (0, height - 1), (width - 1, height - 1)]:
        assert depth[v, u]
        points.append({"u": u, "v": v, "world": (to_anchor @ [*world[v, u], 1])[:3]})
        if in_image:
            points[-1]["in_image"] = in_image(world[v, u])
    return points


def _projector(camera, k, crop, ahead=-1):
    def in_image(point):
        x, y, z = (np.linalg.inv(camera) @ [*point, 1])[:3]
        column, row = k["cx"] + k["fx"] * x / (ahead * z), k["cy"] - k["fy"] * y / (ahead * z)
        return (np.array([column, row]) + 0.5 - crop[:2]) / crop[2:]

    return in_image


def arcore(camera, anchors, padding=0, raw=False, image=False):
    texture = {"width": 1920, "height": 1080, "fx": 1494.0, "fy": 1488.0, "cx": 968.5, "cy": 530.5}
    metres, world = _cast(camera, *_pinhole_rays(1920, 1080, texture, *_centres(16, 9)))
    depth = _millimetres(metres)
    depth[2, 3] = 0
    given = {"texture_intrinsics": texture, "pose": _quaternion(camera)}
    given |= {"anchor": _quaternion(anchors[0]), "depth": _plane(depth, padding)}
    relative = np.linalg.inv(anchors[1]) @ camera
    frame = {"camera": {**_scaled(texture, 16, 9), "pose": relative}, "depth": depth}
    vector, in_image = {"given": given, "frame": frame}, None
    if raw:
        confidence = np.where(depth, 100 + np.arange(144).reshape(9, 16), 0).astype("u1")
        given["confidence"], frame["confidence"] = _plane(confidence, padding, 1), confidence
    if image:
        given["image"] = {"width": 640, "height": 480, "depth_corners": [0, 60, 640, 420]}
        vector["image_crop"] = [0, 60, 640, 360]
        cpu_intrinsics = {"fx": 498, "fy": 496, "cx": 322.5, "cy": 236.5}
        in_image = _projector(camera, cpu_intrinsics, vector["image_crop"])
    return {**vector, "points": _points(world, depth, anchors[1], in_image)}


def arkit(camera, anchors):
    k = {"width": 1920, "height": 1440, "fx": 1598.0, "fy": 1598.0, "cx": 951.5, "cy": 726.0}
    metres, world = _cast(camera, *_pinhole_rays(1920, 1440, k, *_centres(12, 9)))
    metres = metres.astype("<f4")
    metres[2, 3:7] = np.nan, np.inf, -1, 70
    levels = (np.arange(108).reshape(9, 12) % 3).astype("u1")
    given = {
        "image_resolution": [1920, 1440],
        "intrinsics": [k["fx"], 0, 0, 0, k["fy"], 0, k["cx"], k["cy"], 1],
        "transform": camera.T, "anchor_transform": anchors[0].T,
        "depth_map": _plane(metres, 16), "confidence_map": _plane(levels, 4),
    }  # fmt: skip
    frame = {
        "camera": {**_scaled(k, 12, 9), "pose": np.linalg.inv(anchors[1]) @ camera},
        "depth": _millimetres(metres),
        "confidence": np.array([0, 127, 255], "u1")[levels],
    }
    return {"given": given, "frame": frame, "points": _points(world, frame["depth"], anchors[1])}


def quest(camera, color_camera):
    """Both poses are Unity's: left-handed, and looking along +z."""
    left, right, top, down, near = 1.38, 0.84, 0.97, 1.43, 0.1
    x, y = _centres(10, 10)  # Row 0 is the bottom one.
    metres, world = _cast(camera, x * (left + right) - left, y * (top + down) - down, 1)
    texture = (1 - near / metres).astype("<f4")
    texture[2, 3] = 1
    depth = _millimetres(np.where(texture < 1, metres, 0))[::-1]
    k = {"width": 1280, "height": 960, "fx": 420.0, "fy": 420.0, "cx": 641.0, "cy": 476.0}
    given = {
        "fov_tangents": {"left": left, "right": right, "top": top, "down": down},
        "near": near, "far": None, "pose": _quaternion(camera), "depth_texture": _plane(texture, 0),
        "color_intrinsics": k, "color_pose": _quaternion(color_camera),
    }  # fmt: skip
    fx, fy = 10 / (left + right), 10 / (top + down)
    intrinsics = {"fx": fx, "fy": fy, "cx": left * fx - 0.5, "cy": top * fy - 0.5}
    frame = {
        "camera": {"width": 10, "height": 10, **intrinsics, "pose": MIRROR @ camera @ MIRROR},
        "depth": depth,
        "image_camera": {**k, "pose": MIRROR @ color_camera @ MIRROR},
    }
    crop = [0, 0, 1280, 960]
    points = _points(world[::-1], depth, MIRROR, _projector(color_camera, k, crop, ahead=1))
    return {"given": given, "frame": frame, "image_crop": crop, "points": points}


def webxr(camera, data_format, scale, portrait=False):
    """A 16 x 9 buffer. In portrait it lies on its side, and the view shows 7 of its 9 rows."""
    width, height, p0, p5 = (7, 16, 3.52, 1.54) if portrait else (16, 9, 1.54, 2.74)
    projection = np.array([[p0, 0, 0.03, 0], [0, p5, -0.05, 0], [0, 0, -1, -0.2], [0, 0, -1, 0]])
    to_buffer = np.eye(4)
    if portrait:
        to_buffer[:2] = [0, 1, 0, 0], [-7 / 9, 0, 0, 8 / 9]

    def cast(x, y):
        clip = np.stack(np.broadcast_arrays(2 * x - 1, 1 - 2 * y, 0, 1), -1)
        ray = clip @ np.linalg.inv(projection).T
        return _cast(camera, ray[..., 0] / -ray[..., 2], ray[..., 1] / -ray[..., 2], -1)

    in_buffer = np.stack(np.broadcast_arrays(*_centres(16, 9), 0, 1))
    in_view = np.tensordot(np.linalg.inv(to_buffer), in_buffer, 1)
    raw = cast(*in_view[:2])[0] / scale
    raw = raw.astype("<f4") if data_format == "float32" else np.rint(raw).astype("<u2")
    metres, world = cast(*_centres(width, height))
    raw[2, 3] = metres[(3, 5) if portrait else (2, 3)] = 0
    given = {
        "projection_matrix": projection.T, "transform": camera.T, "data_format": data_format,
        "raw_value_to_meters": scale, "norm_depth_buffer_from_norm_view": to_buffer.T,
        "depth": _plane(raw, 0),
    }  # fmt: skip
    intrinsics = {
        "width": width, "height": height, "fx": p0 * width / 2, "fy": p5 * height / 2,
        "cx": (1 - projection[0, 2]) * width / 2 - 0.5,
        "cy": (1 + projection[1, 2]) * height / 2 - 0.5,
    }  # fmt: skip
    frame = {"camera": {**intrinsics, "pose": camera}, "depth": _millimetres(metres)}
    return {"given": given, "frame": frame, "points": _points(world, frame["depth"])}
