"""From end to end: the same room gives the same labels, however it is stored."""

import io
import json

import laspy
import numpy as np
import pytest
import recording_writers as writers
import trimesh
from clouds import write_ply
from PIL import Image
from test_declared import geo_keys
from test_ply_layouts import write_splat
from test_recordings import zipped

import roomsense
from helpers import run_cli
from roomsense.evaluation.orientation import turn_to
from roomsense.frames.decode import decode
from roomsense.labels import NYU50
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import generate_room
from serving import http

TILTED = turn_to("-y", True, np.random.default_rng(4))


@pytest.fixture(scope="module")
def reference(room):
    points, colors = room.frame.points[::3], room.frame.colors[::3]
    return points, colors, roomsense.label(points, colors)


def elements_of(path):
    file = path if isinstance(path, io.BytesIO) else io.BytesIO(path.read_bytes())
    raw = trimesh.load(file, "ply", process=False).metadata["_ply_raw"]
    return {name: element["data"] for name, element in raw.items()}


def names_of(rows, classes):
    return np.array(classes)[rows["label"].ravel()]


def test_a_tilted_splat_with_floaters_gets_the_references_labels(tmp_path, reference):
    points, colors, expected = reference
    rng, count = np.random.default_rng(0), len(points) // 5
    everything = (
        np.vstack([points, rng.uniform(points.min(0), points.max(0), (count, 3))]) @ TILTED.T
    )
    opacity = np.repeat([0.9, 0.01], [len(points), count])
    path = write_splat(tmp_path / "a.ply", everything, np.vstack([colors, colors[:count]]), opacity)
    result = roomsense.label(roomsense.read_scan(path))
    assert np.mean(result.labels[: len(points)] == expected.labels) > 0.95
    assert result.labels.max() < 255 and result.orientation.up == "-y"


def test_a_las_in_feet_needs_no_option_and_keeps_its_coordinates(tmp_path, capsys, reference):
    points, colors, expected = reference
    las = laspy.create(point_format=2)
    las.header.scales = [1e-4] * 3
    las.x, las.y, las.z = points.T / 0.3048
    las.red, las.green, las.blue = colors.T.astype("u2") * 257
    las.vlrs.append(geo_keys({3076: 9002}))
    las.write(tmp_path / "a.las")
    printed = run_cli(
        capsys, "segment", tmp_path / "a.las", "-o", tmp_path / "a.ply", "--model", "sparse"
    )
    assert "The scan has z up, in ft, " in printed
    output = roomsense.read_scan(tmp_path / "a.ply")
    np.testing.assert_array_equal(output.points, las.xyz)
    assert np.mean(output.properties["label"] == expected.labels) > 0.97


def test_a_turned_scans_scene_is_in_its_own_coordinates(tmp_path, capsys, reference):
    points, colors, _ = reference
    level = roomsense.scene_of(points, colors)
    path = write_ply(tmp_path / "a.ply", points @ TILTED.T, colors)
    run_cli(capsys, "segment", path, "--up", "-y", "-o", tmp_path / "a.json", "--model", "sparse")
    turned = json.loads((tmp_path / "a.json").read_text())
    floor = next(each for each in turned["surfaces"] if each["kind"] == "floor")
    assert turned["up"] == "-y" and floor["normal"] == pytest.approx(TILTED[:, 2], abs=0.01)
    expected = max(level["objects"], key=lambda box: np.prod(box["size"]) * box["confidence"])
    box = min(
        turned["objects"],
        key=lambda box: np.linalg.norm(box["center"] @ TILTED - expected["center"]),
    )
    np.testing.assert_allclose(box["center"] @ TILTED, expected["center"], atol=0.12)
    cos, sin = np.cos(expected["yaw"]), np.sin(expected["yaw"])
    reach = np.abs([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]).T @ expected["size"]
    np.testing.assert_allclose(np.abs(box["axes"] @ TILTED).T @ box["size"], reach, atol=0.25)


def test_a_mesh_stays_a_mesh(tmp_path, capsys):
    room = trimesh.creation.box(bounds=[(0, 0, 0), (5, 2.6, 4)])
    table = trimesh.creation.box(bounds=[(1, 0.7, 1), (2.6, 0.74, 1.9)])
    for x, z in (1.05, 1.05), (1.05, 1.8), (2.5, 1.05), (2.5, 1.8):
        table += trimesh.creation.box(bounds=[(x, 0.01, z), (x + 0.05, 0.7, z + 0.05)])
    (mesh := room + table).export(tmp_path / "a.glb")
    output, picture = tmp_path / "a.ply", tmp_path / "a.png"
    printed = run_cli(
        capsys, "segment", tmp_path / "a.glb", "-o", output, "--picture", picture, "--class-colors",
        "--labels", "nyu50",
    )  # fmt: skip
    assert "48 points and 72 faces" in printed and "y up" in printed
    again = trimesh.load(output, process=False)
    np.testing.assert_allclose(again.vertices, mesh.vertices, atol=1e-6)
    np.testing.assert_array_equal(again.faces, mesh.faces)
    elements = elements_of(output)
    names, heights = names_of(elements["face"], NYU50), mesh.triangles_center[:, 1]
    assert {*names[heights == 0]} == {"floor"} and {*names[heights > 2.5]} == {"ceiling"}
    assert {*names[np.isclose(heights, 0.74)]} == {"table"}
    assert len(elements["sample"]) == pytest.approx(mesh.area / 0.02**2, abs=2)
    assert (np.asarray(Image.open(picture))[:, :1100].min(axis=2) < 230).mean() > 0.3


def test_open3d_reads_a_labelled_mesh(tmp_path, capsys):
    open3d = pytest.importorskip("open3d")
    (mesh := trimesh.creation.box(bounds=[(0, 0, 0), (5, 2.6, 4)])).export(tmp_path / "a.glb")
    run_cli(capsys, "segment", tmp_path / "a.glb", "-o", tmp_path / "a.ply")
    again = open3d.io.read_triangle_mesh(str(tmp_path / "a.ply"))
    np.testing.assert_array_equal(again.triangles, mesh.faces)


def test_one_view_in_a_cameras_axes_is_levelled_by_its_floor():
    camera = phone_camera(np.array([0.3, -1.0, 1.5]), 0.4, -0.55, (160, 120), roll=0.1)
    readings = decode((view := render(generate_room(1), camera)).frame)
    to_camera = camera.pose[:3, :3] * (1, -1, -1)
    result = roomsense.label((readings.world_points() - camera.pose[:3, 3]) @ to_camera, up="-y")
    np.testing.assert_allclose(result.orientation.direction, to_camera[2], atol=0.02)
    is_floor = view.labels.ravel()[readings.indices] == NYU50.index("floor")
    assert np.mean(result.labels[is_floor] == result.classes.index("floor")) > 0.95


@pytest.mark.parametrize("is_relative", [True, False])
def test_a_recording_that_is_not_level_has_its_floor_and_its_own_coordinates(
    tmp_path, server, reference, is_relative
):
    cameras = [phone_camera(np.array([0, 0, 1.4]), 0.6 * i, -0.35, (96, 128)) for i in range(10)]
    world = np.linalg.inv(cameras[0].pose)
    world[:3, 3] += 0 if is_relative else 2
    views = [render(generate_room(1), camera).frame for camera in cameras]
    writers.record3d_of(folder := tmp_path / "walk", views, world)
    status, body = http(server, "/v1/segment?name=walk.r3d", zipped(folder).read_bytes())
    assert status == 200 and b"comment scan y up, levelled by 20." in body
    rows = elements_of(io.BytesIO(body))["vertex"]
    points = np.column_stack([rows[axis] for axis in "xyz"])
    heights = ((points - world[:3, 3]) @ world[:3, :3])[:, 2]
    is_floor = names_of(rows, reference[2].classes) == "floor"
    assert is_floor[heights < 0.01].mean() > 0.95 and np.percentile(heights[is_floor], 98) < 0.1


@pytest.mark.parametrize(
    ("query", "body", "message"),
    [
        ("?name=My%20room.ply", b"ply\nformat", "cannot read My room.ply: its header"),
        ("?name=room.glb", b"", "cannot read room.glb: it is empty"),
        ("", b"", "cannot read the upload: it is empty"),
        ("?name=../../a%1B%5C1.las", b"LASF", r"cannot read ../../a\x1b\1.las: it is truncated"),
    ],
)
def test_an_uploads_errors_use_its_own_name(server, query, body, message):
    status, answer = http(server, "/v1/segment" + query, body)
    assert status == 400 and json.loads(answer)["message"].startswith(message)
