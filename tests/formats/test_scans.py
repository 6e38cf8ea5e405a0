import struct

import imagecodecs
import laspy
import numpy as np
import pytest
from clouds import COLORS, POINTS, assert_sample, write_ply

from roomsense.formats.scans import SUFFIXES, read_scan, sniff_suffix
from roomsense.support.errors import InputError

PACKED = (COLORS.astype(np.uint32) @ np.uint32([1 << 16, 1 << 8, 1])).view(np.float32)


def write_pcd(path, encoding="binary", rgb=PACKED):
    header = (
        f"# .PCD v0.7\nFIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U {rgb.dtype.kind.upper()}\n"
        f"COUNT 1 1 1 2 1\nWIDTH 2\nHEIGHT 2\nPOINTS 4\nDATA {encoding}\n"
    )
    columns = [*np.float32(POINTS).T, np.zeros(4, np.uint16), rgb]
    if encoding == "ascii":
        rows = (f"{x} {y} {z} 0 0 {c:.10g}\n" for (x, y, z), c in zip(POINTS, rgb, strict=True))
        body = "".join(rows).encode()
    elif encoding == "binary":
        body = np.rec.fromarrays(columns).tobytes()
    else:
        plain = b"".join(column.tobytes() for column in columns)
        packed = imagecodecs.lzf_encode(plain, out=200)
        body = struct.pack("<II", len(packed), len(plain)) + packed
    path.write_bytes(header.encode() + body)


def write_las(path, offset=0):
    header = laspy.LasHeader(point_format=2)
    header.scales, header.offsets = np.full(3, 1 / 1024), np.full(3, offset)
    las = laspy.LasData(header)
    las.x, las.y, las.z = (POINTS + offset).T
    las.red, las.green, las.blue = np.uint16(COLORS.T) * 257
    las.write(path)


WRITERS = {
    ".ply": lambda path: write_ply(path, POINTS, COLORS),
    ".pcd": lambda path: write_pcd(path, "binary_compressed"),
    ".las": write_las,
    ".laz": write_las,
    ".npy": lambda path: np.save(path, np.asfortranarray(np.hstack([POINTS, COLORS]))),
    ".xyz": lambda path: np.savetxt(path, np.hstack([POINTS, COLORS])),
    ".obj": lambda path: np.savetxt(path, np.hstack([POINTS, COLORS / 255]), "v" + " %g" * 6),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_without_a_name_is_recognised(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"a{suffix}")
    assert_sample(read_scan(path.rename(tmp_path / f"b{sniff_suffix(path.read_bytes())}")))


def test_other_bytes_are_not_recognised():
    with pytest.raises(InputError, match="none of the scan formats"):
        sniff_suffix(b"GIF89a\x01\x00")


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
@pytest.mark.parametrize("rgb", [PACKED, PACKED.view(np.uint32) | 0xFF000000])
def test_pcd(tmp_path, encoding, rgb):
    write_pcd(tmp_path / "a.pcd", encoding, rgb)
    assert_sample(scan := read_scan(tmp_path / "a.pcd"))
    assert scan.points.dtype == np.float32


def test_las_keeps_survey_coordinates(tmp_path):
    write_las(tmp_path / "a.laz", 5e6)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.laz").points, POINTS + 5e6)


def test_npy_with_named_fields_or_as_an_image(tmp_path):
    np.save(
        path := tmp_path / "a.npy", np.rec.fromarrays([*COLORS.T, *POINTS.T], names="r,g,b,x,y,z")
    )
    assert_sample(read_scan(path))
    np.save(path, POINTS.reshape(2, 2, 3))
    assert_sample(read_scan(path), None)


@pytest.mark.parametrize(
    ("array", "cause"), [(np.array([{}]), "pickled"), (np.zeros((3, 500)), r"shape \(3, 500\)")]
)
def test_npy_that_is_not_points(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", [".pcd", ".las", ".laz", ".npy"])
def test_truncation_is_named(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=rf"cut\{suffix}.*truncated"):
        read_scan(path)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".fbx"])
@pytest.mark.parametrize("content", [b"", np.random.default_rng(0).bytes(3000)], ids=len)
def test_rubbish_gives_an_error_naming_the_file(tmp_path, suffix, content):
    (path := tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=rf"cannot read .*bad\{suffix}: \w"):
        read_scan(path)


@pytest.mark.parametrize(
    ("suffix", "count", "huge"),
    [
        (".ply", b"vertex 4", b"vertex 400000000"),
        (".pcd", b"POINTS 4", b"POINTS 400000000"),
        (".npy", b"(4, 6), }        ", b"(400000000, 6), }"),
        (".las", struct.pack("<HI", 26, 4), struct.pack("<HI", 26, 400_000_000)),
    ],
)
def test_the_limit_is_checked_from_the_header(tmp_path, suffix, count, huge):
    WRITERS[suffix](path := tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes().replace(count, huge))
    with pytest.raises(InputError, match="400,000,000 points, over the limit") as caught:
        read_scan(path)
    assert caught.value.code == "too_large"
