"""Small files that ask for much memory or time. Each is refused, with the cause."""

import io
import json
import struct
import zipfile
from base64 import b64encode
from zlib import crc32

import laspy
import lzfse
import numpy as np
import pytest
import recording_writers as writers
from clouds import POINTS, write_ply
from test_meshes import OBJ, TEXTURE, write_glb
from test_recordings import play, zipped
from test_scans import WRITERS, write_las

from roomsense.formats.guards import limited_to
from roomsense.formats.scans import obj, read_scan
from roomsense.support.errors import InputError

HUGE = struct.pack("<I", 0xF0000000)
PLY = "ply\nformat ascii 1.0\nelement vertex 1\n" + "".join(f"property float {a}\n" for a in "xyz")
PCD = "FIELDS x y z w\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT {}\nPOINTS 1\nDATA ascii\n1 2 3 4 5\n"


def assert_refused(path, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(path, most_points=1_000_000)


def overwrite(path, place, content):
    data = bytearray(path.read_bytes())
    data[place : place + len(content)] = content
    path.write_bytes(data)


def image_bytes(kind):
    TEXTURE.save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def png_claiming(side):
    header = b"IHDR" + struct.pack(">II", side, side) + (png := image_bytes("PNG"))[24:29]
    return png[:12] + header + struct.pack(">I", crc32(header)) + png[33:]


@pytest.mark.parametrize("suffix", [*WRITERS, ".glb"])
def test_the_callers_limit_holds_for_that_call(tmp_path, suffix):
    WRITERS.get(suffix, write_glb)(path := tmp_path / f"a{suffix}")
    assert len(read_scan(path, most_points=4).points) == 4
    with pytest.raises(InputError, match="4 points, over the limit of 3") as caught:
        read_scan(path, most_points=3)
    assert caught.value.code == "too_large"
    assert len(read_scan(path).points) == 4


def test_a_vast_triangle_gets_no_more_samples_than_the_limit(tmp_path):
    path = write_ply(tmp_path / "a.ply", POINTS * 1e6, faces=[(0, 1, 2)])
    assert len(read_scan(path, most_points=500).surface.points) in (499, 500)


TEXTS = {
    "900,000,000 faces": (".ply", PLY + "element edge 900000000\nproperty int a\nend_header\n"),
    "over 16 lists": (".ply", PLY + "property list int int a\n" * 17 + "end_header\n"),
    "2,003 columns": (".ply", PLY + "property int a\n" * 2000 + "end_header\n"),
    "0 of its 1 points": (".ply", PLY + "property list int int a\nend_header\n1 2 3 99999999"),
    "has a line of over": (".obj", "f 1 \\\n" * 20_000),
    "more values than a line": (".pcd", PCD.format("1 1 1 99999999")),
    "column x does not hold one number": (".pcd", PCD.format("2 1 1 1")),
    "line of over": (".xyz", "1 " * 40_000),
    "5,003 columns": (".csv", "x,y,z" + ",a" * 5000 + "\n1,2,3\n"),
    "3 values where 1003": (".csv", "x,y,z" + ",a" * 1000 + "\n" + "1,2,3\n" * 16_000),
    "parts": (".obj", OBJ + "mtllib a.obj\n" * 2000),
}


@pytest.mark.parametrize("cause", TEXTS)
def test_text(tmp_path, cause):
    suffix, text = TEXTS[cause]
    (path := tmp_path / f"a{suffix}").write_text(text)
    assert_refused(path, cause)


def test_a_material_file_is_read_once_under_any_name(tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(obj, "_diffuse_maps", lambda path: read.append(path.name) or {})
    (tmp_path / "a.mtl").touch()
    (tmp_path / "a.obj").write_text(OBJ + "mtllib ./a.mtl\nmtllib ././a.mtl\n")
    read_scan(tmp_path / "a.obj")
    assert read == ["a.mtl"]


def test_control_characters_do_not_reach_the_log(tmp_path, caplog):
    (tmp_path / "a.obj").write_text(OBJ.replace("a.mtl", "\x1b[2J"))
    read_scan(tmp_path / "a.obj")
    assert r"cannot read \x1b[2J" in caplog.messages[0]


def test_pcd_whose_few_points_unpack_to_gigabytes(tmp_path):
    header = PCD.format("1 1 1 49999997").partition("ascii")[0] + "binary_compressed\n"
    block = struct.pack("<II", 3_000_000, 200_000_000) + bytes(3_000_000)
    (tmp_path / "a.pcd").write_bytes(header.encode() + block)
    assert_refused(tmp_path / "a.pcd", "unpacks to 200 MB, over the limit of 128 MB")


def test_npy_with_an_endless_header(tmp_path):
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\x02\x00" + HUGE)
    assert_refused(tmp_path / "a.npy", "expected 4026531840 bytes")


def layered_laz(path, repeats=1):
    write_las(path)
    las = laspy.convert(laspy.read(path), point_format_id=7)
    las.add_extra_dim(laspy.ExtraBytesParams("range", "f4"))
    las[np.tile(np.arange(4), repeats)].write(path)
    return path


def test_laz_in_several_layered_chunks(tmp_path):
    scan = read_scan(layered_laz(tmp_path / "a.laz", 30_000))
    np.testing.assert_array_equal(scan.points, np.tile(POINTS, (30_000, 1)))


@pytest.mark.parametrize(
    "cause", ["header bytes", "header records", "do not match", "chunks", "chunk 1"]
)
def test_laz_sizes(tmp_path, cause):
    data = layered_laz(path := tmp_path / "a.laz").read_bytes()
    (start,) = struct.unpack_from("<I", data, 96)
    (table,) = struct.unpack_from("<q", data, start)
    places = {
        "header bytes": 96,
        "header records": 100,
        "do not match": start - 6,  # the last item's type and size
        "chunks": table + 4,
        "chunk 1": start + 8 + 40 + 4,  # its first layer's size
    }
    overwrite(path, places[cause], HUGE)
    assert_refused(path, cause)


def textured(content, count=1):
    """So many primitives, each with an image of its own."""
    attributes, each = {"POSITION": 0, "TEXCOORD_0": 0}, range(count)
    return {
        "images": [{"uri": "data:image/png;base64," + b64encode(content).decode()}] * count,
        "textures": [{"source": k} for k in each],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": k}}} for k in each],
        "meshes": [{"primitives": [{"attributes": attributes, "material": k} for k in each]}],
    }


def accessors(points=4, corners=6, **more):
    zeros = [{"count": points, "type": "VEC4", **more}] * 2 + [{"count": corners, "type": "SCALAR"}]
    return {"accessors": [each | {"componentType": 5125} for each in zeros]}


MESHOPT = {"buffer": 0, "byteLength": 8, "count": 10**8, "byteStride": 8, "mode": "ATTRIBUTES"}
COPIES = {"EXT_mesh_gpu_instancing": {"attributes": {"SCALE": 2}}}
LAYOUTS = {
    "not form a tree": {"nodes": [{"children": [1]}, {"children": [0], "mesh": 0}]},
    "1,001 parts": {"nodes": [{"children": [i + 1]} for i in range(1050)] + [{"mesh": 0}]},
    "300,000 parts": accessors(corners=300_000) | {"nodes": [{"mesh": 0, "extensions": COPIES}]},
    "3,000,000 faces": accessors(corners=9_000_000),
    "implies zeros": accessors(900_000),
    "bytes of an array": accessors(900_000, bufferView=0),
    "gives -900000000": accessors(-9 * 10**8),
    "unpacks to 800 MB": {"bufferViews": [{"extensions": {"EXT_meshopt_compression": MESHOPT}}]},
    "48,000,000 texture pixels": textured(png_claiming(4000), 3),
}


@pytest.mark.parametrize("cause", LAYOUTS)
def test_glb_layouts(tmp_path, cause):
    assert_refused(write_glb(tmp_path / "a.glb", **LAYOUTS[cause]), cause)


def test_an_image_for_which_pillow_would_run_a_program_is_left_out(tmp_path, caplog):
    layout = textured(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 2 2\n")
    assert read_scan(write_glb(tmp_path / "a.glb", **layout)).colors is None
    assert "not a PNG or JPEG" in caplog.text


def test_glb_with_a_chunk_of_gigabytes(tmp_path):
    overwrite(path := write_glb(tmp_path / "a.glb"), 2020, HUGE)
    assert_refused(path, "bytes of a chunk")


def npy_claiming(shape):
    header = {"descr": "<u2", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return buffer.getvalue()


def exr_claiming(exr, side):
    window = exr.index(b"dataWindow\0box2i\0") + 21
    return exr[:window] + struct.pack("<4i", 0, 0, side, 47) + exr[window + 16 :]


DAMAGE = {
    "9000x9000, over the limit": ("stray", "depth/000000.png", lambda _: png_claiming(9000)),
    "truncated": ("stray", "depth/000000.npy", lambda _: npy_claiming((10**5, 10**5))),
    "x48, over the limit": ("record3d_exr", "depth/0.exr", lambda e: exr_claiming(e, 10**7)),
    "data is damaged": ("record3d", "rgbd/0.conf", lambda z: z[:-20] + b"\xa6" * 10 + z[-20:]),
    "more than one frame": ("record3d", "rgbd/0.depth", lambda _: lzfse.compress(bytes(1 << 25))),
    "its time is nan": (
        "scanner_app",
        "frame_00000.json",
        lambda text: json.dumps(json.loads(text) | {"time": np.nan}).encode(),
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_recording_plays_past_a_hostile_part(tmp_path, caplog, cause):
    layout, name, damage = DAMAGE[cause]
    getattr(writers, layout)(tmp_path, *(["2021"] if name.endswith(".npy") else []))
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    assert len(play(tmp_path)) >= 2
    assert cause in caplog.text


def test_a_frame_number_far_past_the_video(tmp_path):
    writers.stray(tmp_path)
    odometry, far = tmp_path / "odometry.csv", "9" * 15
    odometry.write_text(odometry.read_text().replace(" 000002,", f" {far},"))
    (tmp_path / "depth/000002.png").rename(tmp_path / f"depth/{far}.png")
    assert [frame.image is None for frame in play(tmp_path)] == [False, False, True]


@pytest.mark.parametrize(
    ("method", "cause"), [(zipfile.ZIP_DEFLATED, "would unpack"), (zipfile.ZIP_BZIP2, "deflate")]
)
def test_zip_bombs(tmp_path, method, cause):
    writers.record3d(folder := tmp_path / "scan")
    (folder / "metadata").unlink()
    with zipfile.ZipFile(path := zipped(folder), "a", method) as archive:
        archive.writestr("metadata", "[" + "{}," * 3_000_000 + "{}]")
    with pytest.raises(InputError, match=cause):
        play(path)


def test_a_recordings_text_and_an_archives_directory_are_bounded(tmp_path):
    writers.record3d(folder := tmp_path / "scan")
    (folder / "metadata").write_text("[" + "{}," * 1_000_000 + "{}]")
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for number in range(200):
            archive.writestr(f"{number}".ljust(60_000, "a"), "")
    for hostile in folder, path:
        with limited_to(1_000_000), pytest.raises(InputError, match="over the limit of 128 MB"):
            play(hostile)
