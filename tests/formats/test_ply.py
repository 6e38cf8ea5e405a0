import io

import numpy as np
import pytest
import trimesh
from clouds import COLORS, POINTS, assert_sample, write_ply

from helpers import write_labelled_ply
from roomsense.formats.ply import write
from roomsense.formats.scans import read_scan
from roomsense.support.errors import InputError, RoomsenseError

ENCODINGS = ("ascii", "binary_little_endian", "binary_big_endian")
LABELS, CONFIDENCE = np.uint8([0, 1, 255, 1]), np.uint8([9, 200, 0, 77])


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_points_keep_their_order_and_precision(tmp_path, encoding, kind):
    path = write_ply(tmp_path / "a.PLY", POINTS.astype(kind), COLORS, encoding, label=LABELS)
    scan = read_scan(path)
    assert_sample(scan)
    assert scan.points.dtype == kind
    assert scan.properties["label"].tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    "stored",
    [np.float32(COLORS / 255), np.float32(COLORS), np.uint16(COLORS) * 257, np.uint16(COLORS) << 8],
)
def test_every_colour_range_gives_the_same_bytes(tmp_path, stored):
    assert_sample(read_scan(write_ply(tmp_path / "a.ply", POINTS, stored)))


def test_a_placeholder_colour_is_none(tmp_path):
    assert read_scan(write_ply(tmp_path / "a.ply", POINTS, COLORS[[0] * 4])).colors is None


def test_survey_coordinates_declared_as_float_lose_no_digits(tmp_path):
    path = write_ply(tmp_path / "a.ply", POINTS + 5_000_000.001, encoding="ascii")
    path.write_bytes(path.read_bytes().replace(b"double", b"float").replace(b"\n", b"\r\n"))
    np.testing.assert_array_equal(read_scan(path).points, POINTS + 5_000_000.001)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("faces", "area"), [([(0, 1, 2)], 0.5), ([(0, 1, 2), (0, 1, 2, 3)], 1.5)])
def test_faces_are_sampled(tmp_path, encoding, faces, area):
    square = np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    scan = read_scan(write_ply(tmp_path / "a.ply", square, None, encoding, faces))
    assert len(scan.surface.points) == pytest.approx(area / 0.02**2, abs=2)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("faces", [(), [(0, 1, 2)] * 3])
def test_truncation_is_named(tmp_path, encoding, faces):
    path = write_ply(tmp_path / "cut.ply", POINTS, COLORS, encoding, faces)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"cut\.ply.*truncated"):
        read_scan(path)


@pytest.mark.parametrize("points", [np.float32(POINTS), POINTS + 5_000_000.001])
def test_another_library_reads_what_is_written(monkeypatch, points):
    monkeypatch.setattr(write, "_ROWS_AT_ONCE", 3)
    classes = ["wall", "é\nend_header\nelement face 9"]
    write_labelled_ply(buffer := io.BytesIO(), points, LABELS, CONFIDENCE, classes, COLORS)
    assert b"comment class 0 wall\n" in buffer.getvalue()
    buffer.seek(0)
    rows = trimesh.load(buffer, "ply").metadata["_ply_raw"]["vertex"]["data"]
    assert rows["x"].dtype == points.dtype
    assert rows.tolist() == [
        (*p, *c, *rest) for p, c, *rest in zip(points, COLORS, LABELS, CONFIDENCE, strict=True)
    ]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.ply"
    write_labelled_ply(path, POINTS, LABELS, CONFIDENCE, ["a", "b"], COLORS)
    with pytest.raises(ValueError, match="invalid literal"):
        write_labelled_ply(path, POINTS, np.array(list("abcd")), CONFIDENCE, ["a"], None)
    assert_sample(read_scan(path))
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(RoomsenseError, match=r"cannot write .*nowhere"):
        write_labelled_ply(tmp_path / "nowhere/out.ply", POINTS, LABELS, CONFIDENCE, [], None)
