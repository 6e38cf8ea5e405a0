"""Write vectors.json. docs/writing-a-client.md describes it."""

import json
import re
import zlib
from pathlib import Path

import msgpack
import numpy as np
from platforms import anchor, arcore, arkit, pose, quest, webxr

LEVEL, TILTED = anchor([0, 0, 0], 0), anchor([0.8, -0.3, -1.1], 140, tilt=(25, -12))
SIDEWAYS, UPRIGHT = pose([0.3, 0.1, 0.5], 25, -20), pose([-0.4, 0.2, 1], -50, -30, -90)
IN_UNITY = [0.3, 0.1, 0.5], 25, 20, 5

FRAMES = {
    "arcore_padded_rows": arcore(SIDEWAYS, LEVEL, padding=6, raw=True),
    "arcore_far_depth": arcore(pose([4, 0, 3], 2, 0.5), LEVEL),
    "arcore_wide_depth_with_4_3_image": arcore(SIDEWAYS, LEVEL, image=True),
    "arcore_portrait": arcore(UPRIGHT, anchor([1, 0.2, -2], -70), image=True),
    "arcore_tilted_anchor": arcore(SIDEWAYS, TILTED),
    "arkit_portrait_tilted_anchor": arkit(UPRIGHT, TILTED),
    "unity_quest": quest(pose(*IN_UNITY), pose([0.33, 0.08, 0.56], 23, 31, 4)),
    "webxr_float": webxr(SIDEWAYS, "float32", 1),
    "webxr_rotated_and_cropped": webxr(pose([1, 0, 2], 70, -25), "luminance-alpha", 0.001, True),
}

_CAMERA = {"width": 2, "height": 1, "fx": 1.5, "fy": 1.5, "cx": 0.5, "cy": 0.25}
_POSE = [1.0, 0.0, 0.0, 0.5, 0.0, 0.0, 1.0, 1.5, 0.0, -1.0, 0.0, 2.0, 0.0, 0.0, 0.0, 1.0]
_TIMING = {"queue": 0.25, "decode": 0.5, "simplify": 1.0, "segment": 6, "propagate": 1.25}
_SQUARE = [[0, 0, 0], [0, 0, 2], [1.5, 0, 2], [1.5, 0, 0]]
MESSAGES = {
    "client": [
        {"type": "hello", "token": "sésame", "labels": "arkit", "budget_ms": 16.5, "fuse": True,
         "space": "door", "resume": "5f3a", "compression": ["deflate"]},
        {"type": "frame", "id": 70000, "time": 1.5, "camera": {**_CAMERA, "pose": _POSE},
         "depth": b"\xdc\x05\x40\x9c", "confidence": b"\xff\x7f",
         "last_answer": {"id": 69998, "round_trip_ms": 81.5}},
        {"type": "scene"},
        {"type": "reset"},
    ],
    "server": [
        {"type": "ready", "protocol": 1, "session": "5f3a", "model": "sparse", "labels": "arkit",
         "budget_ms": 33, "window": 2, "resumed": True, "room": None, "epoch": 3, "notice": None,
         "classes": [{"name": "none", "color": [128, 128, 128]},
                     {"name": "wall", "color": [174, 199, 232]}],
         "compression": "deflate", "asks_for_images": True,
         "limits": {"message_bytes": 33554432}, "added_later": [{"ignore": "me"}]},
        {"type": "labels", "id": 70000, "labels": b"\x01\xff", "confidence": b"\xf0\x00", "kept": 1,
         "source": "sparse", "epoch": 3, "timing": {**_TIMING, "total": 9.5}, "over_budget": False,
         "window": 4, "wants_image": True, "keyframe_lag_ms": 2500.5},
        {"type": "dropped", "id": 5_000_000_000, "reason": "superseded"},
        {"type": "error", "code": "bad_pose", "message": "camera.pose is mirrored", "id": 7},
        {"type": "scene", "epoch": 3,
         "surfaces": [{"id": 1, "kind": "top", "normal": [0, 1, 0], "polygon": _SQUARE,
                       "area": 3.0, "object": 2}],
         "objects": [{"id": 2, "label": 1, "confidence": 0.75, "center": [0.75, -0.375, 1],
                      "size": [1.5, 0.75, 2], "yaw": -0.5}]},
        {"type": "reset"},
    ],
}  # fmt: skip


def compression():
    """Worked out reading by reading, as the protocol describes it."""
    depth = np.array([[1500, 1510, 0, 65535], [1490, 1500, 40000, 1], [0, 1495, 32768, 2]], "<u2")
    padded, folded = np.pad(depth.astype(int), (1, 0)), []
    for v, u in np.ndindex(depth.shape):
        residual = padded[v + 1, u + 1] - padded[v + 1, u] - padded[v, u + 1] + padded[v, u]
        residual = (residual + 32768) % 65536 - 32768
        folded.append(2 * residual if residual >= 0 else -2 * residual - 1)
    labels, confidence = bytes([1, 1, 255, 0]), bytes([240, 10, 0, 255])
    steps = bytes(
        (now - before) % 256 for before, now in zip([0, *confidence], confidence, strict=False)
    )
    packed = {"labels": zlib.compress(labels), "confidence": zlib.compress(steps)}
    return {
        "width": 4,
        "depth": depth,
        "residuals": bytes([each % 256 for each in folded] + [each // 256 for each in folded]),
        "answer": msgpack.packb({**MESSAGES["server"][1], **packed, "compression": "deflate"}),
        "labels": labels,
        "confidence": confidence,
    }


def plain(value):
    """For JSON: bytes and pixels become `{"hex": ...}`, and matrices flat lists."""
    if isinstance(value, np.ndarray):
        return plain(value.tobytes() if value.dtype.kind == "u" else value.ravel().tolist())
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return round(value, 7) + 0.0 if isinstance(value, float) else value


def write(path):
    frames = [{"name": name, "platform": name.split("_")[0], **v} for name, v in FRAMES.items()]
    messages = [
        {"from": sender, "message": message, "bytes": msgpack.packb(message)}
        for sender, sent in MESSAGES.items()
        for message in sent
    ]
    text = json.dumps(
        plain({"version": 1, "frames": frames, "messages": messages, "compression": compression()}),
        indent=1,
    )
    on_one_line = re.sub(
        r"[\[{][^\[\]{}]*[\]}]", lambda leaf: json.dumps(json.loads(leaf[0])), text
    )
    path.write_text(on_one_line + "\n")


if __name__ == "__main__":
    write(Path(__file__).with_name("vectors.json"))
