import gltf_writer
import numpy as np
import pytest
import trimesh
from clouds import COLORS
from gltf_writer import Gltf
from test_meshes import SQUARE, TEXTURE, TRIANGLES, assert_textured_square

from roomsense.formats.scans import read_scan
from roomsense.support.errors import InputError

UV = np.float32([0, 1]) + np.float32([1, -1]) * SQUARE[:, :2]


def square(packing="plain"):
    return getattr(gltf_writer, packing)(SQUARE, TRIANGLES, UV, TEXTURE)


def areas_and_normals(scan):
    a, b, c = scan.points[scan.faces.T]
    return np.cross(b - a, c - a) / 2


@pytest.mark.parametrize(
    ("name", "beside"), [("a.glb", None), ("a.gltf", None), ("a.gltf", "a b.bin")]
)
def test_every_container_gives_the_same_mesh(tmp_path, name, beside):
    assert_textured_square(scan := read_scan(square().write(tmp_path / name, beside)))
    assert (scan.up, scan.unit, scan.faces.tolist()) == ("y", (1, 1, 1), TRIANGLES.tolist())


def test_a_missing_buffer_is_named(tmp_path):
    square().write(tmp_path / "a.gltf", "a.bin")
    (tmp_path / "a.bin").unlink()
    with pytest.raises(InputError, match=r"another file, a\.bin, and it is missing: zip"):
        read_scan(tmp_path / "a.gltf")


@pytest.mark.parametrize("packing", ["with_meshopt", "with_draco"])
def test_packed_meshes(tmp_path, packing):
    scan = read_scan(square(packing).write(tmp_path / "a.glb"))
    np.testing.assert_allclose(scan.points, SQUARE, atol=1e-4)
    np.testing.assert_array_equal(scan.colors, COLORS)
    np.testing.assert_allclose(areas_and_normals(scan), [(0, 0, 0.5)] * 2, atol=1e-3)


def test_damaged_draco_is_reported(tmp_path):
    gltf = square("with_draco")
    gltf.binary = gltf.binary[:11] + b"\xff\xff\xff\xff\x07" * 2 + gltf.binary[21:]
    with pytest.raises(InputError, match="Draco data is damaged"):
        read_scan(gltf.write(tmp_path / "a.glb"))


def test_a_turned_and_shifted_texture(tmp_path):
    gltf = gltf_writer.plain(
        SQUARE, TRIANGLES, np.float32([1, 0]) + UV[:, ::-1] * np.float32([-1, 1]), TEXTURE
    )
    # A quarter turn takes (u, v) to (v, -u).
    change = {"rotation": np.pi / 2, "offset": [1e-6, 1 - 1e-6], "scale": [0.999, 0.999]}
    gltf.layout["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] = {
        "KHR_texture_transform": change
    }
    np.testing.assert_array_equal(read_scan(gltf.write(tmp_path / "a.glb")).colors, COLORS)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans(tmp_path, mode, order):
    gltf = Gltf()
    gltf.show({"attributes": {"POSITION": gltf.accessor(SQUARE[order])}, "mode": mode})
    scan = read_scan(gltf.write(tmp_path / "a.glb"))
    np.testing.assert_allclose(areas_and_normals(scan), [(0, 0, 0.5)] * 2)


def test_interleaved_and_sparse_points(tmp_path):
    gltf, expected = Gltf(), SQUARE.copy()
    view = gltf.view(np.hstack([SQUARE + 7, SQUARE]).tobytes(), byteStride=24)
    expected[2] = 5
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.view(b"\2"), "componentType": 5121},
        "values": {"bufferView": gltf.view(expected[2].tobytes())},
    }
    positions = gltf.accessor(SQUARE, view, byteOffset=12, sparse=sparse)
    scan = read_scan(
        gltf.show({"attributes": {"POSITION": positions}, "mode": 0}).write(tmp_path / "a.glb")
    )
    assert (scan.points.tolist(), scan.faces) == (expected.tolist(), None)


def test_instances(tmp_path):
    gltf, shifts = square(), np.float32([[0, 0, 1], [0, 0, 2], [3, 0, 0]])
    copies = {"attributes": {"TRANSLATION": gltf.accessor(shifts)}}
    gltf.layout["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": copies}
    scan = read_scan(gltf.write(tmp_path / "a.glb"))
    np.testing.assert_array_equal(scan.points, (shifts[:, None] + SQUARE).reshape(-1, 3))


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_of_nodes_is_placed_as_trimesh_places_it(tmp_path, seed):
    gltf, rng = square(), np.random.default_rng(seed)
    turns = rng.normal(size=(4, 4))
    gltf.layout["nodes"] = [
        {
            "mesh": 0, "rotation": (turn / np.linalg.norm(turn)).tolist(),
            "scale": rng.uniform(0.5, 2, 3).tolist(), "translation": rng.normal(size=3).tolist(),
            "children": [[1, 2], [3], [], []][number],
        }
        for number, turn in enumerate(turns)
    ]  # fmt: skip
    ours = read_scan(path := gltf.write(tmp_path / "a.glb")).points
    theirs = trimesh.load_scene(path, process=False).to_mesh().vertices
    np.testing.assert_allclose(np.sort(ours, axis=0), np.sort(theirs, axis=0), atol=1e-5)
