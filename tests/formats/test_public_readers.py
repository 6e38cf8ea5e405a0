from pathlib import PurePath

import numpy as np
import pytest
import recording_writers as writers

from roomsense.formats.recordings import open_recording
from roomsense.formats.scans import read_scan
from roomsense.support.errors import InputError


class OwnPath:
    def __init__(self, path):
        self._path = path

    def __fspath__(self):
        return str(self._path)


any_path = pytest.mark.parametrize("as_path", [str, PurePath, OwnPath, bytes])


@any_path
def test_a_scan_has_points_colors_and_properties(tmp_path, as_path):
    path = tmp_path / "scan.csv"
    path.write_text("x,y,z,r,g,b,Label\n1,2,3,255,0,0,7\n4,5,6,0,9,0,8\n")
    scan = read_scan(as_path(path))
    assert scan.points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert scan.colors.tolist() == [[255, 0, 0], [0, 9, 0]]
    assert {name: values.tolist() for name, values in scan.properties.items()} == {"label": [7, 8]}
    assert repr(scan) == "<Scan: 2 points, colors, properties ['label']>"


@any_path
def test_a_recording_plays_again_and_again_with_images_by_default(tmp_path, as_path):
    writers.polycam(tmp_path)
    recording = open_recording(as_path(tmp_path))
    assert repr(recording) == "Recording(kind='Polycam', up='y', length=3)"
    seconds, frames = zip(*recording.frames(), strict=True)
    assert seconds == pytest.approx(writers.TIMES)
    for frame, view in zip(frames, writers.views(), strict=True):
        np.testing.assert_array_equal(frame.depth, view.depth)
        assert frame.image.startswith(b"\xff\xd8")
    assert [frame.image for _, frame in recording.frames(with_images=False)] == [None] * 3


@pytest.mark.parametrize("read", [read_scan, open_recording])
@pytest.mark.parametrize("name", ["gone", "gone.ply", "gone.zip", "gone.rsrec", "no/gone.las"])
def test_a_missing_path_is_named(tmp_path, read, name):
    with pytest.raises(InputError) as raised:
        read(OwnPath(tmp_path / name))
    assert str(raised.value) == f"cannot read {tmp_path / name}: No such file or directory"


def test_a_folder_is_no_scan(tmp_path):
    with pytest.raises(InputError, match="it is a folder"):
        read_scan(tmp_path)
