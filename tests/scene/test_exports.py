"""The scene in files, and the scenes of scans, through each interface."""

import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from built_rooms import SOFA, named, of_kind, room_of, table, two_rooms

import roomsense
from helpers import run_cli
from roomsense.labels import NYU50
from roomsense.scene.describe import describe_room
from roomsense.scene.export import export_room
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from serving import http

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def home():
    return room_of(two_rooms() + SOFA + table("table", 1, 2), yaw=0.4)


def test_the_glb_has_each_thing_by_name_where_the_scene_has_it(home):
    file, scene = (
        trimesh.load_scene(io.BytesIO(export_room(home, "glb", None)), "glb"),
        describe_room(home),
    )
    for each in scene["surfaces"] + scene["objects"]:
        pose, geometry = file.graph[f"{each.get('kind') or each['name']} {each['id']}"]
        part = file.geometry[geometry].copy().apply_transform(pose)
        if "size" in each:
            x, y, z = each["center"]
            assert part.bounds.mean(axis=0) == pytest.approx((x, z, -y), abs=1e-3)
            assert part.volume == pytest.approx(np.prod(each["size"]), rel=1e-3)
            assert pose[:3, 1] == pytest.approx((0, 1, 0))
        else:
            x, y, z = each["normal"]
            holes = [box for box in scene["objects"] if box.get("wall") == each["id"]]
            open_area = sum(max(box["size"][:2]) * box["size"][2] for box in holes)
            assert part.area == pytest.approx(each["area"] - open_area, abs=0.01)
            assert np.allclose(part.face_normals, (x, z, -y), atol=1e-2)
    assert len(named(scene, "opening")) == 2


def test_the_floor_plan_has_lengths_areas_doorways_and_furniture(home):
    plan = ElementTree.fromstring(export_room(home, "svg", None))
    texts = {
        style: [each.text for each in plan.iterfind(f".//{SVG}text[@class='{style}']")]
        for style in ("area", "length", "name")
    }
    assert [float(text.split()[0]) for text in texts["area"]] == pytest.approx([20, 12], abs=0.3)
    lengths = sorted(float(text.split()[0]) for text in texts["length"])
    assert lengths == pytest.approx(
        [1, 3, 3, 4, 4, 4, 4, 5, 5], abs=0.05
    )  # The first is the scale.
    assert sorted(texts["name"]) == ["sofa", "table"]
    assert len(plan.findall(f".//{SVG}polygon[@class='opening']")) == 2
    corners = np.array(
        [p.split(",") for p in plan.find(f".//{SVG}polygon[@class='floor']").get("points").split()],
        float,
    )
    assert sorted(np.ptp(corners, axis=0)) == pytest.approx([400, 500], abs=5)


def test_names_stay_text_in_a_floor_plan():
    classes = tuple(name.replace("sofa", "<a>&\x01") for name in NYU50)
    room = room_of(
        two_rooms() + SOFA, classes=classes, rename=lambda n: n.replace("sofa", "<a>&\x01")
    )
    room.name = "</title><script>"
    plan = ElementTree.fromstring(export_room(room, "svg", None))
    assert plan.find(f"{SVG}title").text == room.name
    assert "<a>&\\x01" in [each.text for each in plan.iter(f"{SVG}text")]


def test_a_scan_has_the_same_scene_from_the_command_the_library_and_http(
    room, server, tmp_path, capsys
):
    np.save(scan := tmp_path / "scan.npy", room.frame.points + np.array([500, 0, 20]))
    told = run_cli(
        capsys, "segment", scan, "-o", tmp_path / "a.JSON", "--picture", tmp_path / "a.png"
    )
    written = json.loads((tmp_path / "a.JSON").read_text())
    status, body = http(server, "/v1/segment?format=json", scan.read_bytes())
    assert status == 200 and json.loads(body) == written
    for given in roomsense.read_scan(scan), np.load(scan):
        assert roomsense.scene_of(given) == {
            name: written[name] for name in ("surfaces", "objects")
        }
    (floor,) = of_kind(written, "floor")
    assert floor["area"] == pytest.approx(generate_room(2).size[:2].prod(), rel=0.03)
    assert floor["polygon"][0][2] == pytest.approx(20, abs=0.02) and "wall" in told
    assert (tmp_path / "a.png").stat().st_size
    assert http(server, "/v1/segment?format=svg", scan.read_bytes())[1].startswith(b"<?xml")
    assert http(server, "/v1/segment?format=dwg", b"-")[0] == 400


def test_a_session_without_a_name_is_exported_by_its_id(server, tmp_path, capsys):
    with roomsense.Client(server.url, up="z", budget_ms=0) as client:
        for view in walk(generate_room(1), 20):
            client.label(view.frame)
        scene, session = client.scene(), client.ready["session"]
        status, body = http(server, f"/v1/rooms/export?session={session}&format=json")
    assert status == 200 and json.loads(body)["objects"] == scene["objects"] != []
    run_cli(
        capsys,
        "rooms",
        "export",
        "--session",
        session[:8],
        "-o",
        tmp_path / "a.svg",
        "--url",
        server.url,
    )
    assert " m²" in (tmp_path / "a.svg").read_text("utf-8")
    assert http(server, "/v1/rooms/export?session=0123")[0] == 404


@pytest.mark.parametrize("room_name", [None, "hall"])
def test_a_pipeline_exports_its_room(tmp_path, room_name):
    with roomsense.Pipeline(
        "sparse", "arkit", fuse=True, room=room_name, data_dir=tmp_path
    ) as pipeline:
        for view in walk(generate_room(1), 20):
            pipeline.label(view.frame)
        pipeline.export(tmp_path / "a.json")
        assert (
            json.loads((tmp_path / "a.json").read_text())["objects"] == pipeline.scene()["objects"]
        )
        with pytest.raises(roomsense.InputError, match="should end in"):
            pipeline.export(tmp_path / "a.dwg")


def test_an_iphones_recording_has_its_floor_and_tables_at_their_heights(data, tmp_path, capsys):
    path = data / "recordings/stray-room"
    run_cli(capsys, "segment", path, "-o", tmp_path / "a.json", "--model", "sparse")
    scene = json.loads((tmp_path / "a.json").read_text())
    tables = {box["id"] for box in named(scene, "table")}
    tops = [top for top in of_kind(scene, "top") if top["object"] in tables]
    # The two peaks in a histogram of the heights of the recording's readings
    assert of_kind(scene, "floor")[0]["polygon"][0][1] == pytest.approx(-1.65, abs=0.03)
    at_the_peak = sum(top["area"] for top in tops if abs(top["polygon"][0][1] + 0.945) < 0.04)
    assert at_the_peak > max(2, 0.75 * sum(top["area"] for top in tops))
    assert not named(scene, "storage")  # One wall of this room is a glass partition.
