"""3D Scanner App's "All Data" export: one flat folder of numbered files."""

from functools import partial

from roomsense.formats.files import Files
from roomsense.formats.images import image_size
from roomsense.formats.recordings.playback import ARKIT_IMAGE_SIZE, FrameEntry, FrameListing
from roomsense.frames.frame import Camera
from roomsense.support.errors import InputError


def read(files: Files) -> FrameListing:
    listing = FrameListing(files)
    records, depths = files.matching(r"frame_(\d+)\.json"), files.matching(r"depth_(\d+)\.png")
    if not depths:
        raise InputError("this 3D Scanner App export has no depth maps: segment its mesh instead")
    size = ARKIT_IMAGE_SIZE
    if first_image := next(iter(files.matching(r"frame_(\d+)\.jpg").values()), None):
        with listing.tolerating("with an unreadable image", first_image):
            size = image_size(files.read(first_image))
    for stem, name in records.items():
        with listing.tolerating("with an unreadable pose", name):
            record = files.json(name)
            fx, _, cx, _, fy, cy, *_ = record["intrinsics"]
            camera = partial(Camera, *size, fx, fy, cx, cy, record["cameraPoseARFrame"])
            parts = f"depth_{stem}.png", f"conf_{stem}.png", f"frame_{stem}.jpg"
            listing.add(FrameEntry(float(record["time"]), camera, *parts))
    listing.count_unposed(len(depths.keys() - records.keys()))
    return listing
