import io
import json
import shutil
import zipfile

import numpy as np
import pytest
import recording_writers as writers
from PIL import Image

from roomsense.formats import files
from roomsense.formats.recordings import is_recording, open_recording
from roomsense.support.errors import InputError

LAYOUTS = ("stray", "record3d", "record3d_exr", "scanner_app", "polycam", "arkitscenes", "tum")


@pytest.fixture
def stray(tmp_path):
    writers.stray(tmp_path)
    return tmp_path


def zipped(folder, wrapper=""):
    path = folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*"):
            name = file.relative_to(folder).as_posix()
            archive.write(file, wrapper + name)
            archive.writestr(f"__MACOSX/{wrapper}{name}", "litter")
    return path


def play(path):
    return [frame for _, frame in open_recording(path).frames(True)]


def pictures(frames):
    """Which view each frame's picture shows."""
    greys = (f.image and np.mean(Image.open(io.BytesIO(f.image))) for f in frames)
    return [grey and np.abs(np.subtract(writers.SHADES, grey)).argmin() for grey in greys]


def assert_same_geometry(frames, lens=None):
    for frame, view in zip(frames, writers.views(frames[0].up), strict=True):
        camera = frame.camera
        assert frame.depth.dtype == np.uint16
        np.testing.assert_array_equal(frame.depth, view.depth)
        np.testing.assert_allclose(camera.pose, view.camera.pose, atol=1e-6)
        assert [camera.fx, camera.fy, camera.cx, camera.cy] == pytest.approx(
            lens or writers.lens(1)
        )


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_back_the_frames_written(tmp_path, caplog, layout, as_zip):
    getattr(writers, layout)(folder := tmp_path / "scan")
    path = zipped(folder, "My scan/") if as_zip else folder
    assert is_recording(path)
    recording = open_recording(path)
    times, frames = zip(*recording.frames(True), strict=True)

    assert recording.length == 3
    assert times == pytest.approx(writers.TIMES, abs=1e-5)
    assert_same_geometry(frames, [53.54, 53.92, 31.56, 24.31] if layout == "tum" else None)
    assert {recording.up, frames[0].up} == {"z" if layout in ("arkitscenes", "tum") else "y"}
    assert pictures(frames) == [0, 1, 2]
    assert max(Image.open(io.BytesIO(frames[0].image)).size) <= 640
    if layout not in ("record3d_exr", "tum"):
        np.testing.assert_array_equal(frames[0].confidence, np.array([0, 127, 255])[writers.LEVELS])
    assert [frame.image for _, frame in recording.frames(False)] == [None] * 3
    assert not caplog.records


@pytest.mark.parametrize("version", ["2021", "2026"])
def test_stray_scanners_other_versions(tmp_path, caplog, version):
    writers.stray(tmp_path, version)
    assert_same_geometry(play(tmp_path))
    assert not caplog.records


@pytest.mark.parametrize(("stored", "first_time"), [((1, 2), 0), ((0, 1, 2), -1)])
def test_a_video_without_its_first_picture_stays_in_step(stray, stored, first_time):
    writers.video(stray / "rgb.mp4", stored, first_time)
    assert pictures(play(stray)) == [None, 1, 2]


def test_a_frame_without_depth_shifts_no_others(stray, caplog):
    (stray / "depth/000001.png").unlink()
    frames = play(stray)
    assert pictures(frames) == [0, 2]
    np.testing.assert_allclose(frames[1].camera.pose, writers.views()[2].camera.pose, atol=1e-6)
    assert ["1 frame without depth" in message for message in caplog.messages] == [True]


def test_an_interrupted_recording_plays_and_says_what_it_lacks_once(stray, caplog):
    (stray / "camera_matrix.csv").unlink()
    for name, cut in (("rgb.mp4", 2000), ("odometry.csv", 60)):
        (stray / name).write_bytes((stray / name).read_bytes()[:-cut])
    assert pictures(play(stray)) == [None, None]
    (message,) = caplog.messages
    assert all(part in message for part in ("camera_matrix.csv", "rgb.mp4", "row 3 of odometry"))


def test_damaged_frames_are_skipped_and_summed_up(stray, caplog):
    for name in ("depth/000000.png", "depth/000001.png", "confidence/000002.png"):
        (stray / name).write_bytes((stray / name).read_bytes()[:50])
    ((time, frame),) = open_recording(stray).frames(True)
    assert (time, frame.confidence, pictures([frame])) == (0, None, [2])
    (message,) = caplog.messages
    assert "2 frames with unreadable depth" in message


def test_oversized_members_are_not_read(stray, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match=r"odometry\.csv has [\d.]+ MB, over the limit"):
        open_recording(zipped(stray))


def test_what_cannot_be_played_is_explained(tmp_path):
    assert not is_recording(tmp_path)
    with pytest.raises(InputError, match="not a recording in a known layout"):
        open_recording(tmp_path)

    writers.polycam(tmp_path / "a")
    writers.polycam(tmp_path / "b")
    with pytest.raises(InputError, match=r"several recordings \(a/, b/\)"):
        open_recording(tmp_path)

    archive = zipped(tmp_path / "a")
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"a\.zip.*complete zip"):
        open_recording(archive)

    shutil.rmtree(tmp_path / "b/keyframes/depth")
    with pytest.raises(InputError, match="3 frames without depth"):
        open_recording(tmp_path / "b")


@pytest.mark.parametrize("has_images", [True, False])
def test_polycams_corrected_cameras_may_lack_their_size(tmp_path, caplog, has_images):
    writers.polycam(tmp_path)
    keyframes = tmp_path / "keyframes"
    shutil.copytree(keyframes / "cameras", keyframes / "corrected_cameras")
    if has_images:
        shutil.copytree(keyframes / "images", keyframes / "corrected_images")
    for path in (keyframes / "corrected_cameras").iterdir():
        record = json.loads(path.read_text())
        path.write_text(
            json.dumps({k: v for k, v in record.items() if k not in ("width", "height")})
        )
    assert_same_geometry(play(tmp_path))
    assert not caplog.records


def test_polycams_other_medium_confidence(tmp_path):
    writers.polycam(tmp_path)
    for path in (tmp_path / "keyframes/confidence").iterdir():
        Image.fromarray(np.uint8([0, 54, 255])[writers.LEVELS]).save(path)
    np.testing.assert_array_equal(
        play(tmp_path)[0].confidence, np.array([0, 127, 255])[writers.LEVELS]
    )


def test_a_stated_axis_turns_the_frames_to_the_layouts_own(tmp_path):
    world = np.eye(4)
    world[:3, :3] = np.diag([1, -1, -1])
    writers.record3d_of(tmp_path, writers.views(), world)
    recording = open_recording(tmp_path, up="-y")
    assert (recording.up, recording.orientation.up) == ("y", "-y")
    for (_, frame), view in zip(recording.frames(), writers.views(), strict=True):
        np.testing.assert_allclose(frame.camera.pose[1], view.camera.pose[1], atol=0.02)


def test_key_frames_leave_out_what_adds_nothing(tmp_path):
    still, moved = writers.views()[0], writers.views()[2]
    writers.record3d_of(tmp_path, [still] * 120 + [moved] * 120, np.eye(4))
    (tmp_path / "metadata").write_text(
        (tmp_path / "metadata").read_text().replace('"fps": 2', '"fps": 64')
    )
    for number in range(240):
        writers.write(tmp_path, f"rgbd/{number}.jpg", writers.picture(0, (8, 6)))
    taken = [(round(64 * t), f.image is not None) for t, f in open_recording(tmp_path).key_frames()]
    assert [number for number, _ in taken] == [*range(0, 120, 16), *range(120, 240, 16)]
    assert [number for number, has_image in taken if has_image] == [0, 120]
