import json
import struct

import numpy as np
import pytest
import trimesh
from clouds import COLORS
from PIL import Image

from roomsense.formats import mesh
from roomsense.formats.scans import read_scan
from roomsense.support.errors import InputError

SQUARE = np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
TRIANGLES = np.uint32([[0, 1, 2], [0, 2, 3]])
# Laid over the square, it gives each corner's quarter that corner's colour.
TEXTURE = Image.fromarray(COLORS[[[3, 2], [0, 1]]])
OBJ = (
    "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 1 1\nvt 0 1\nvt 0 0\nvt 1 0\n"
    "usemtl paint\nf 3/1 4/2 -4/3 -3/-1\n"
)


def write_obj(folder, texture_name="a.png"):
    (folder / "a.mtl").write_text(f"newmtl paint\nmap_Kd {texture_name}\n")
    (folder / "a.obj").write_text(OBJ)
    return folder / "a.obj"


def write_glb(path, **changes):
    """The square with 16-bit colours, under a node that doubles it and a parent that moves it."""
    colors = np.uint16(np.column_stack([COLORS, [255] * 4])) << 8 | 0x80
    layout = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"translation": [5, 0, 0], "children": [1]}, {"scale": [2, 2, 2], "mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "COLOR_0": 1}, "indices": 2}]}],
        "buffers": [{"byteLength": 104}],
        "bufferViews": [
            {"buffer": 0, "byteOffset": offset, "byteLength": length}
            for offset, length in ((0, 48), (48, 32), (80, 24))
        ],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"},
            {
                "bufferView": 1,
                "componentType": 5123,
                "count": 4,
                "type": "VEC4",
                "normalized": True,
            },
            {"bufferView": 2, "componentType": 5125, "count": 6, "type": "SCALAR"},
        ],
    }
    text = json.dumps(layout | changes).ljust(2000).encode()
    binary = SQUARE.tobytes() + colors.tobytes() + TRIANGLES.tobytes()
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", 104, b"BIN") + binary
    )
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
    return path


def assert_textured_square(scan):
    np.testing.assert_array_equal(scan.points, SQUARE)
    np.testing.assert_array_equal(scan.colors, COLORS)
    nearest = np.linalg.norm(scan.surface.points[:, None] - SQUARE, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(scan.surface.colors, COLORS[nearest])
    np.testing.assert_allclose(np.bincount(nearest), 2500 / 4, rtol=0.12)


def test_obj_with_a_texture(tmp_path):
    TEXTURE.save(tmp_path / "a.png")
    assert_textured_square(scan := read_scan(write_obj(tmp_path)))
    np.testing.assert_array_equal(read_scan(tmp_path / "a.obj").surface.points, scan.surface.points)


def test_obj_with_continued_lines(tmp_path):
    TEXTURE.save(tmp_path / "a.png")
    text = "# C:\\scans\\\n" + OBJ.replace(" 4/2 ", " \\\n4/2\\ \r\n").replace("v 1 1", "v 1\\\n1")
    write_obj(tmp_path).write_text(text)
    assert_textured_square(read_scan(tmp_path / "a.obj"))


def test_obj_keeps_the_order_of_faces_across_materials(tmp_path):
    (tmp_path / "a.obj").write_text(OBJ + "usemtl other\nf 1 2 4\nusemtl paint\nf 4 3 2\n")
    assert read_scan(tmp_path / "a.obj").faces.tolist() == [
        [2, 3, 0],
        [2, 0, 1],
        [0, 1, 3],
        [3, 2, 1],
    ]


def test_glb_with_a_texture(tmp_path):
    visual = trimesh.visual.TextureVisuals(uv=SQUARE[:, :2], image=TEXTURE)
    trimesh.Trimesh(SQUARE, TRIANGLES, visual=visual, process=False).export(tmp_path / "a.glb")
    assert_textured_square(read_scan(tmp_path / "a.glb"))


def test_glb_transforms_and_vertex_colours(tmp_path):
    scan = read_scan(write_glb(tmp_path / "a.glb"))
    np.testing.assert_array_equal(scan.points, 2 * SQUARE + (5, 0, 0))
    np.testing.assert_array_equal(scan.colors, COLORS)
    assert len(scan.surface.points) == pytest.approx(4 / 0.02**2, abs=1)


def test_samples_are_capped(tmp_path, monkeypatch):
    monkeypatch.setattr(mesh, "MAX_SAMPLES", 100)
    assert len(read_scan(write_glb(tmp_path / "a.glb")).surface.points) in (99, 100)


@pytest.mark.parametrize("name", ["../other.png", "..\\other.png", "{outer}/other.png", "link.png"])
def test_obj_reads_nothing_outside_its_folder(tmp_path, caplog, name):
    TEXTURE.save(tmp_path / "other.png")
    (folder := tmp_path / "mesh").mkdir()
    (folder / "link.png").symlink_to(tmp_path / "other.png")
    assert read_scan(write_obj(folder, name.format(outer=tmp_path))).colors is None
    assert "outside the mesh's folder" in caplog.text


def test_glb_reads_no_image_by_an_absolute_path(tmp_path):
    TEXTURE.save(tmp_path / "a.png")
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_0": 0}, "indices": 2, "material": 0}
    path = write_glb(
        tmp_path / "a.glb",
        meshes=[{"primitives": [primitive]}],
        materials=[{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        textures=[{"source": 0}],
        images=[{"uri": str(tmp_path / "a.png")}],
    )
    assert read_scan(path).colors is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"buffers": [{"uri": "../a.bin"}]}, "another file"),
        ({"accessors": [{"count": 10**9}] * 3}, "over the limit"),
    ],
)
def test_glb_that_cannot_be_used(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(write_glb(tmp_path / "a.glb", **changes))


@pytest.mark.parametrize(("line", "cause"), [("v 1 2", "line 12"), ("f 1 2 9", "not among its 4")])
def test_damaged_obj(tmp_path, line, cause):
    (tmp_path / "a.obj").write_text(OBJ + line)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / "a.obj")


@pytest.mark.parametrize("corner", ["{0}", "{0}/{0}", "{0}//1", "{0}/{0}/1"])
@pytest.mark.parametrize(("sides", "extra"), [(3, ""), (4, " 1"), (5, " {} {} {}")])
def test_runs_of_obj_lines_read_as_single_lines_do(tmp_path, corner, sides, extra):
    rng, path = np.random.default_rng(sides), write_obj(tmp_path)
    lines = [*OBJ.splitlines()[:1], *(line for line in OBJ.splitlines() if "usemtl" in line)]
    lines += [("v {} {} {}" + extra).format(*row) for row in rng.random((40, 6))]
    lines += ["vt {} {}".format(*row) for row in rng.random((40, 2))]
    lines += ["f " + " ".join(map(corner.format, row)) for row in rng.integers(1, 41, (30, sides))]
    scans = []
    for between in "\n", "\n# apart\n":
        path.write_text(between.join(lines))
        scans.append(read_scan(path))
    for ours, plain in scans, [scan.surface for scan in scans]:
        np.testing.assert_array_equal(ours.points, plain.points)
        np.testing.assert_array_equal(ours.colors, plain.colors)
