"""Record3D: an .r3d archive with LZFSE maps, or the EXR + JPG export."""

import io
from functools import partial
from typing import Any

import numpy as np

from roomsense.formats.files import Files
from roomsense.formats.images import check_pixels
from roomsense.formats.recordings.playback import FrameEntry, FrameListing
from roomsense.formats.recordings.poses import quaternion_pose
from roomsense.frames.frame import Camera
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_NO_MOTION = (0, 0, 0, 1, 0, 0, 0)
_MAX_CHANNELS = 4
_MOST_USUAL_PIXELS = 480 * 640  # from the front camera


def read(files: Files) -> FrameListing:
    packed = bool(files.matching(r"rgbd/(\d+)\.depth"))
    meta = files.json("metadata.json" if "metadata.json" in files or not packed else "metadata")
    listing = FrameListing(files, partial(_decode_lzfse, meta) if packed else _decode_exr)
    depth, image = ("rgbd/{}.depth", "rgbd/{}.jpg") if packed else ("depth/{}.exr", "rgb/{}.jpg")
    poses, lenses = meta["poses"], meta.get("perFrameIntrinsicCoeffs") or []
    times = meta.get("frameTimestamps")

    def camera(i: int) -> Camera:
        # K is stored column by column.
        fx, fy, cx, cy = lenses[i] if i < len(lenses) else [meta["K"][k] for k in (0, 4, 6, 7)]
        return Camera(
            meta["w"], meta["h"], fx, fy, cx, cy, quaternion_pose(poses[i][4:], poses[i][:4])
        )

    for i in range(len(poses)):
        with listing.tolerating("with an unreadable pose", f"pose {i}"):
            time = float(times[i] if times else i / (meta.get("fps") or 60))
            listing.add(
                FrameEntry(
                    time, partial(camera, i), depth.format(i), f"rgbd/{i}.conf", image.format(i)
                )
            )
    listing.count_unposed(len(files.matching(depth.format(r"(\d+)"))) - len(poses))
    # Old files give their poses relative to the first frame.
    listing.is_from_gravity = not (listing.entries and np.allclose(poses[0], _NO_MOTION, atol=1e-6))
    return listing


def _decode_lzfse(meta: dict[str, Any], name: str, content: bytes) -> Array:
    from imagecodecs import LzfseError, lzfse_decode

    # Old files do not give the depth's size. It has the image's shape, and is no larger.
    width, height = int(meta.get("dw") or meta["w"]), int(meta.get("dh") or meta["h"])
    check_pixels(width, height)
    kind = np.dtype("u1" if name.endswith(".conf") else "<f4")
    most = max(width * height, _MOST_USUAL_PIXELS) * kind.itemsize
    try:
        plain = lzfse_decode(content, out=most + 1)
    except LzfseError as error:
        raise InputError("its compressed data is damaged") from error
    if len(plain) > most:
        raise InputError("its compressed data is damaged, or holds more than one frame")
    values = np.frombuffer(plain, kind)
    width = meta.get("dw") or round(np.sqrt(len(values) * width / height))
    return values.reshape(meta.get("dh") or -1, width)


def _decode_exr(name: str, content: bytes) -> Array:
    import OpenEXR

    with OpenEXR.File(io.BytesIO(content), header_only=True) as file:
        headers = [part.header for part in file.parts]
        if len(headers) != 1 or len(headers[0]["channels"]) > _MAX_CHANNELS:
            raise InputError("it is not one EXR image of depth")
        (left, top), (right, bottom) = (corner.tolist() for corner in headers[0]["dataWindow"])
        check_pixels(right - left + 1, bottom - top + 1)
    with OpenEXR.File(io.BytesIO(content), separate_channels=True) as file:
        return np.array(file.channels()["R"].pixels)
