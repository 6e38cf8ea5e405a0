"""Real recordings, scans and datasets; skipped without ROOMSENSE_DATA."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from roomsense.evaluation.orientation import CROPS, count_outcomes
from roomsense.formats.datasets import open_dataset
from roomsense.formats.orientation import orient
from roomsense.formats.recordings import open_recording
from roomsense.formats.scans import read_scan, sniff_suffix
from roomsense.pipeline.scans import level_scan
from roomsense.support.errors import InputError

RECORDINGS = (
    "stray-room", "stray-table", "stray-kitchen", "3dscannerapp-corridor", "record3d-exr-desk",
    "record3d-book.r3d", "polycam-book",
)  # fmt: skip


def trusted_depth(frame):
    return frame.depth / 1000 * (1 if frame.confidence is None else frame.confidence == 255)


def world_points(frame):
    camera, depth = frame.camera, trusted_depth(frame)
    v, u = (index[::7] for index in np.nonzero(depth))
    rays = np.column_stack([(u - camera.cx) / camera.fx, (camera.cy - v) / camera.fy, 0 * u - 1])
    return rays * depth[v, u, None] @ camera.pose[:3, :3].T + camera.pose[:3, 3]


def depth_differences(points, frame):
    camera = frame.camera
    x, y, z = ((points - camera.pose[:3, 3]) @ camera.pose[:3, :3]).T
    u, v = np.rint([camera.cx - camera.fx * x / z, camera.cy + camera.fy * y / z]).astype(int)
    seen = (z < 0) & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    measured = trusted_depth(frame)[v[seen], u[seen]]
    return np.abs(measured + z[seen])[measured > 0]


def misalignment(timed):
    """The median difference between frames and the last ones within a second, or else the next."""
    times, differences = np.array([time for time, _ in timed]), []
    for first in range(0, len(timed) - 1, len(timed) // 30 + 1):
        later = max(first + 1, np.searchsorted(times, times[first] + 1, "right") - 1)
        differences.append(depth_differences(world_points(timed[first][1]), timed[later][1]))
    return np.median(np.concatenate(differences))


@pytest.mark.parametrize("name", RECORDINGS)
def test_recordings_line_up_and_stand_upright(data, caplog, name):
    recording = open_recording(data / "recordings" / name)
    timed = list(recording.frames(False))
    assert len(timed) == recording.length
    assert not caplog.records
    assert misalignment(timed) < 0.02
    fused = np.concatenate([world_points(frame) for _, frame in timed[:: len(timed) // 60 + 1]])
    assert (str(recording.orientation), recording.up) == ("y up, in m", "y")
    assert orient(fused, "y").tilt < 3


def test_a_real_video_colours_its_frames(data):
    frames = islice(open_recording(data / "recordings/stray-kitchen").frames(True), 3)
    assert len({frame.image for _, frame in frames} - {None}) == 3


@pytest.mark.parametrize(
    ("name", "count", "colored", "up"),
    [
        ("polycam-room-yup.glb", 15_875, True, "y"),
        ("two-storeys-yup.laz", 808_042, False, "y"),
        ("room-yup.xyz", 37_062, False, "y"),
        ("room-zup.pcd", 112_586, False, "z"),
        ("camera-frame-with-nans.pcd", 307_200, False, "-y"),
        ("android-tof-camera-frame.ply", 37_361, True, None),
    ],
)
def test_exported_scans(data, tmp_path, name, count, colored, up):
    content = (data / "scans" / name).read_bytes()
    (path := tmp_path / f"upload{sniff_suffix(content[:4096])}").write_bytes(content)
    scan = read_scan(path)
    assert (len(scan.points), scan.colors is not None) == (count, colored)
    if up:
        assert f"{(found := level_scan(scan).orientation).up} {found.unit}" == f"{up} (1, 1, 1)"
    else:
        with pytest.raises(InputError, match=r"camera's own axes: pass --up=-y"):
            level_scan(scan)


@pytest.mark.parametrize("crop", CROPS)
@pytest.mark.parametrize("is_tilted", [False, True])
def test_up_is_found_in_s3dis_rooms_and_is_never_wrong(data, crop, is_tilted):
    rooms = [room.frame.points for room in open_dataset(data / "s3dis", "test", "test")]
    counts = count_outcomes(rooms, crop, is_tilted, seed=0)
    assert (counts.total(), counts["wrong"]) == (48, 0)
    assert counts["right"] >= 0.9 * 48 or crop != "whole"


def test_every_quest_room_is_read_with_no_option(data):
    for path in (data / "quest").glob("*.ply"):
        assert str(level_scan(read_scan(path)).orientation).startswith("y up, in m")


def test_arkitscenes_lines_up(data, caplog):
    recording = open_recording(data / "arkitscenes/40777063")
    assert (recording.length, str(recording.orientation)) == (200, "z up, in m")
    timed = list(recording.frames(False))
    assert (error := misalignment(timed)) < 0.03
    for step in -1, 1:  # A neighbouring frame's pose fits clearly worse.
        shifted = [
            (time, replace(frame, camera=timed[n + step][1].camera))
            for n, (time, frame) in enumerate(timed[1:-1], 1)
        ]
        assert misalignment(shifted) > 1.1 * error
    assert not caplog.records


def test_nyuv2_has_its_usual_splits(data):
    cases = ((None, "train"), (None, "test"), ("train+val", "train"))
    assert [len(open_dataset(data / "nyuv2", *case)) for case in cases] == [715, 329, 795]
