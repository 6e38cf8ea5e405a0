"""TUM RGB-D: depth, colour and poses, each listed with its own times."""

import re
from functools import partial

from roomsense.formats.files import Files
from roomsense.formats.images import decode_image
from roomsense.formats.recordings.playback import FrameEntry, FrameListing
from roomsense.formats.recordings.poses import FROM_CV_AXES, quaternion_pose
from roomsense.formats.recordings.timeline import Timeline, timed_rows
from roomsense.frames.frame import Camera
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_LENSES = {
    "1": (517.3, 516.5, 318.6, 255.3),
    "2": (520.9, 521.0, 325.1, 249.7),
    "3": (535.4, 539.2, 320.1, 247.6),
}
_UNITS_PER_METRE = 5000
_TOLERANCE = 0.02  # seconds


def read(files: Files) -> FrameListing:
    listing = FrameListing(files, _decode_depth)
    lens = _lens(files)
    poses = Timeline(timed_rows(files.lines("groundtruth.txt"), 7), _TOLERANCE)
    images = Timeline(_listed(files, "rgb.txt") if "rgb.txt" in files else {}, _TOLERANCE)
    for time, depth in _listed(files, "depth.txt").items():
        if (row := poses.at(time)) is None:
            listing.count_unposed(1)
            continue
        with listing.tolerating("with an unreadable pose", f"the pose at {time}"):
            camera = partial(_camera, lens, row)
            listing.add(FrameEntry(time, camera, depth, image=images.at(time)))
    return listing


def _camera(lens: tuple[float, float, float, float], row: Array) -> Camera:
    return Camera(640, 480, *lens, quaternion_pose(row[:3], row[3:]) @ FROM_CV_AXES)


def _lens(files: Files) -> tuple[float, float, float, float]:
    """The intrinsics for the sequence, which is named in `depth.txt` or in the folder's name."""
    comments = files.read("depth.txt")[:500].decode(errors="replace")
    named = re.search(r"(?:freiburg|\bfr)([123])", f"{comments} {files.root} {files.path.name}")
    if not named:
        raise InputError("TUM files hold no intrinsics: put freiburg1, 2 or 3 in the folder's name")
    return _LENSES[named[1]]


def _listed(files: Files, name: str) -> dict[float, str]:
    rows = (line.split() for line in files.lines(name))
    return {float(row[0]): row[1] for row in rows if len(row) == 2}


def _decode_depth(name: str, content: bytes) -> Array:
    return decode_image(content) / _UNITS_PER_METRE
