"""ARKitScenes: a trajectory at 10 Hz, and low-resolution assets named by their time."""

from functools import cache, partial

import numpy as np

from roomsense.formats.files import Files
from roomsense.formats.recordings.playback import FrameEntry, FrameListing
from roomsense.formats.recordings.poses import FROM_CV_AXES, axis_angle_pose
from roomsense.formats.recordings.timeline import Timeline, timed_rows
from roomsense.frames.frame import Camera
from roomsense.support.arrays import Array

_TOLERANCE = 0.005  # seconds, as in the dataset's own loader


def read(files: Files) -> FrameListing:
    listing = FrameListing(files)
    depths, confidences, images, lenses = (
        _assets(files, folder)
        for folder in ("lowres_depth", "confidence", "lowres_wide", "lowres_wide_intrinsics")
    )
    for time, row in timed_rows(files.lines("lowres_wide.traj"), 6).items():
        depth, lens = depths.at(time), lenses.at(time)
        if depth is None or lens is None:
            listing.faults["without depth" if depth is None else "without intrinsics"] += 1
            continue
        with listing.tolerating("with an unreadable camera", lens):
            camera = cache(partial(_camera, files, lens, row))
            listing.add(FrameEntry(time, camera, depth, confidences.at(time), images.at(time)))
    return listing


def _camera(files: Files, lens: str, row: Array) -> Camera:
    width, height, fx, fy, cx, cy = map(float, files.read(lens).split())
    pose = np.linalg.inv(axis_angle_pose(row[3:], row[:3])) @ FROM_CV_AXES
    return Camera(int(width), int(height), fx, fy, cx, cy, pose)


def _assets(files: Files, folder: str) -> Timeline[str]:
    names = files.matching(rf"{folder}/[^/]*_(\d+\.\d+)\.\w+")
    return Timeline({float(time): name for time, name in names.items()}, _TOLERANCE)
