"""Polycam's raw data: keyframes named by their time in microseconds."""

from functools import cache, partial

import numpy as np

from roomsense.formats.files import Files
from roomsense.formats.images import image_size
from roomsense.formats.recordings.playback import FrameEntry, FrameListing
from roomsense.frames.frame import Camera


def read(files: Files) -> FrameListing:
    listing = FrameListing(files)
    # Corrected poses have other world coordinates, so the two kinds are never mixed.
    corrected = files.matching(r"keyframes/corrected_cameras/(\d+)\.json")
    records = corrected or files.matching(r"keyframes/cameras/(\d+)\.json")
    images = "corrected_images" if corrected else "images"
    for stem, name in records.items():
        with listing.tolerating("with an unreadable pose", name):
            parts = (
                f"keyframes/depth/{stem}.png",
                f"keyframes/confidence/{stem}.png",
                f"keyframes/{images}/{stem}.jpg",
            )
            listing.add(
                FrameEntry(int(stem) / 1e6, cache(partial(_camera, files, name, parts[2])), *parts)
            )
    listing.count_unposed(len(files.matching(r"keyframes/depth/(\d+)\.png").keys() - records))
    return listing


def _camera(files: Files, name: str, image: str) -> Camera:
    record = files.json(name)
    if not {"width", "height"} <= record.keys():  # Corrected cameras may lack them.
        if image in files:
            record["width"], record["height"] = image_size(files.read(image))
        else:
            record = files.json(name.replace("corrected_", "")) | record
    pose = [record[f"t_{row}{column}"] for row in range(3) for column in range(4)]
    lens = {key: record[key] for key in ("width", "height", "fx", "fy", "cx", "cy")}
    return Camera(**lens, pose=np.array([*pose, 0, 0, 0, 1]))
