"""Units that files declare, E57, and scans inside archives."""

import zipfile

import laspy
import numpy as np
import pye57
import pytest
from clouds import COLORS, POINTS, assert_sample, write_ply
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct, WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from test_meshes import OBJ, TEXTURE, assert_textured_square, write_obj
from test_recordings import zipped
from test_scans import write_las

from roomsense.formats.recordings import is_recording
from roomsense.formats.scans import read_scan
from roomsense.support.errors import InputError

US_FOOT = 1200 / 3937
WKT1 = (
    'COMPD_CS["a",PROJCS["b",GEOGCS["c",UNIT["degree",0.0174532925199433]],'
    'UNIT["US survey foot",0.304800609601219]],VERT_CS["d",UNIT["metre",1]]]'
)
WKT2 = (
    'PROJCRS["a",BASEGEOGCRS["b",ELLIPSOID["c",6378137,298.25,LENGTHUNIT["metre",1]]],'
    'CS[Cartesian,2],AXIS["x",east],AXIS["y",north],LENGTHUNIT["foot",0.3048]]'
)


def geo_keys(values):
    record = GeoKeyDirectoryVlr()
    record.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in values.items()]
    record.geo_keys_header.number_of_keys = len(values)
    return record


def write_las_with(path, record, is_late=False):
    write_las(path)
    las = laspy.convert(laspy.read(path), file_version="1.4")
    las.evlrs = VLRList([record] * is_late)
    las.vlrs.extend([record] * (not is_late))
    las.write(path)
    return path


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(
    ("record", "is_late", "unit"),
    [
        (geo_keys({3076: 9003}), False, (US_FOOT,) * 3),
        (geo_keys({3076: 9001, 4099: 9002}), False, (1, 1, 0.3048)),
        (geo_keys({1024: 1}), False, None),
        (WktCoordinateSystemVlr(WKT1), False, (US_FOOT, US_FOOT, 1)),
        (WktCoordinateSystemVlr(WKT2), True, (0.3048,) * 3),
    ],
)
def test_las_declares_its_unit(tmp_path, suffix, record, is_late, unit):
    assert_sample(scan := read_scan(write_las_with(tmp_path / f"a{suffix}", record, is_late)))
    assert scan.unit == pytest.approx(unit)


def write_e57(path, count=1):
    columns = {f"cartesian{axis}": POINTS[:, k].copy() for k, axis in enumerate("XYZ")}
    columns |= {
        f"color{name}": COLORS[:, k].copy() for k, name in enumerate(("Red", "Green", "Blue"))
    }
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(columns)
        for _ in range(
            count - 1
        ):  # The quaternion starts with w, and takes x to y, y to z, z to x.
            file.write_scan_raw(
                columns, rotation=np.full(4, 0.5), translation=np.array([5e5, 0, 0])
            )
    return path


def test_e57_joins_its_scans_at_their_poses(tmp_path):
    assert_sample(read_scan(write_e57(tmp_path / "a.e57")))
    scan = read_scan(write_e57(tmp_path / "b.e57", 2))
    np.testing.assert_allclose(scan.points[4:], POINTS[:, [2, 0, 1]] + (5e5, 0, 0), atol=1e-6)
    assert (len(scan.colors), scan.unit) == (8, (1, 1, 1))


def test_e57_is_refused_by_its_counts_and_when_cut_short(tmp_path):
    with pytest.raises(InputError, match="8 points, over the limit of 7"):
        read_scan(path := write_e57(tmp_path / "a.e57", 2), most_points=7)
    path.write_bytes(path.read_bytes()[:-1500])
    with pytest.raises(InputError, match=r"a\.e57.*truncated or damaged"):
        read_scan(path)


@pytest.mark.parametrize("wrapper", ["", "My scan/"])
def test_a_zipped_mesh_keeps_its_texture(tmp_path, wrapper):
    (folder := tmp_path / "scan").mkdir()
    (folder / "textures").mkdir()
    TEXTURE.save(folder / "textures/a.png")
    (folder / "README.txt").write_text("Thanks for scanning")
    write_obj(folder, "textures\\a.png")
    path = zipped(folder, wrapper)
    assert not is_recording(path)
    assert_textured_square(read_scan(path))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"a.obj": OBJ, "b/c.ply": ""}, r"a\.zip: it holds several scans \(a\.obj, b/c\.ply\)"),
        ({"photo.jpg": ""}, "neither a scan nor a recording"),
        ({"in/b.ply": ""}, r"cannot read b\.ply in .*a\.zip: it is empty"),
        ({"a.obj": OBJ, "C:/b.png": ""}, "outside its folder"),
        ({"a.xyz": "0 0 0\n" * 2_000_000}, r"would unpack from 0\.0\d+ MB to 12 MB"),
    ],
)
def test_archives_that_cannot_be_used(tmp_path, members, cause):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / "a.zip")


def test_an_archive_writes_nothing_outside_its_own_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(write_ply(tmp_path / "a.ply", POINTS, COLORS), "a.ply")
        for name in f"{tmp_path}/x.png", f"../../../..{tmp_path}/y.png":
            archive.writestr(zipfile.ZipInfo(name), "")
    assert_sample(read_scan(tmp_path / "a.zip"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ply", "a.zip"]


@pytest.mark.parametrize("suffix", [".asc", ".xyzrgb", ".neu", ".TSV"])
def test_other_suffixes_for_text(tmp_path, suffix):
    np.savetxt(
        path := tmp_path / f"a{suffix}",
        np.hstack([POINTS, COLORS]),
        header="//X Y Z R G B",
        comments="",
    )
    assert_sample(read_scan(path))
