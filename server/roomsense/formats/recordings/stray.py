"""Stray Scanner: odometry.csv, camera_matrix.csv, rgb.mp4, and depth/ and confidence/ maps."""

import csv
from functools import partial

import numpy as np

from roomsense.formats.files import Files
from roomsense.formats.guards import reading
from roomsense.formats.recordings.playback import ARKIT_IMAGE_SIZE, FrameEntry, FrameListing
from roomsense.formats.recordings.poses import FROM_CV_AXES, quaternion_pose
from roomsense.formats.recordings.video import Video, open_video
from roomsense.frames.frame import Camera
from roomsense.support.errors import InputError

_POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
_INTRINSICS = ("fx", "fy", "cx", "cy")
# The app's first versions wrote no times, so this many frames a second are assumed.
_UNTIMED_RATE = 60
_TYPICAL_FOCAL = 0.77  # in image widths


def read(files: Files) -> FrameListing:
    listing = FrameListing(files)
    rows = list(csv.DictReader(files.lines("odometry.csv"), skipinitialspace=True))
    video = _video(listing)
    size = video.size if video else ARKIT_IMAGE_SIZE
    shared = [] if rows and "fx" in rows[0] else _shared_intrinsics(listing, size)
    depths = {int(stem): name for stem, name in files.matching(r"depth/(\d+)\.(png|npy)").items()}
    numbers = {}

    def camera(row: dict[str, str]) -> Camera:
        values = [float(row[name]) for name in _POSE]
        fx, fy, cx, cy = shared or [float(row[name]) for name in _INTRINSICS]
        return Camera(*size, fx, fy, cx, cy, quaternion_pose(values[:3], values[3:]) @ FROM_CV_AXES)

    for index, row in enumerate(rows):
        try:
            if None in row.values():
                raise InputError("it is cut short")
            number = int(row.get("frame", index))
            time = float(row.get("timestamp", index / _UNTIMED_RATE))
            parts = (
                depths.get(number, ""),
                f"confidence/{number:06}.png",
                video.name if video else None,
            )
            listing.add(FrameEntry(time, partial(camera, row), *parts))
            numbers[parts[0]] = number
        except (InputError, ValueError) as error:
            listing.count_fault(
                "with an unreadable pose", f"row {index + 1} of odometry.csv", error
            )
    listing.count_unposed(
        len(depths) - len(listing.entries) - listing.faults["with an unreadable pose"]
    )
    if video and numbers:
        # The app starts the video's clock at -1, so a video one picture short lacks the first.
        lost = video.hidden or int(video.length == max(*numbers.values(), *depths, 0))
        listing.faults["past the end of the video"] = sum(
            numbers[entry.depth] - lost >= video.length for entry in listing.entries
        )
        listing.video = lambda entries: video.pictures(
            numbers[each.depth] - lost if each.image else -1 for each in entries
        )
    return listing


def _video(listing: FrameListing) -> Video | None:
    if "rgb.mp4" not in listing.files:
        return None
    try:
        with reading("rgb.mp4"):
            return open_video(listing.files, "rgb.mp4")
    except InputError as error:
        listing.notes.append(f"no colour ({error})")
        return None


def _shared_intrinsics(listing: FrameListing, size: tuple[int, int]) -> list[float]:
    name = "camera_matrix.csv"
    if name not in listing.files or not (lines := listing.files.lines(name)):
        # The app writes this file when recording stops, so an interrupted recording lacks it.
        listing.notes.append(f"no {name}, so a typical lens is assumed and widths may be 10% off")
        focal = _TYPICAL_FOCAL * size[0]
        return [focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2]
    with reading(listing.files.path / name):
        matrix = np.loadtxt(lines, delimiter=",").reshape(3, 3)
    return [matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2]]
