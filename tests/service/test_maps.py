"""Locating, anchors and the mesh, over real sockets."""

import asyncio
import base64
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

from helpers import run_cli
from roomsense import AsyncClient, Client, InputError
from roomsense.evaluation.maps.walks import lap_of
from roomsense.formats.recordings import session_file
from roomsense.frames.packed import frame_template, with_id
from roomsense.geometry.rotations import level_motion
from roomsense.room.store import RoomStore
from roomsense.synthetic.room import generate_room
from serving import FLOOR, POSE, ask, eventually, export, gate, rooms, running, stream

WORLD, CUP = level_motion(2.1, (4, -3, 0.6)), level_motion(1, (0.5, 0.2, 0.74))
NAME = "cup <b>/../küche"


@pytest.fixture(scope="module")
def lap():
    return lap_of(generate_room(3), 60)


def scan(server, name, lap):
    with Client(server.url, room=name, up="z") as client:
        assert all(client.label(frame).located for frame in lap.frames)
        client.anchor(NAME, CUP, b"\x00\xff")
    eventually(lambda: not rooms(server)[name]["clients"])


def test_a_phone_comes_back_after_a_restart_and_finds_its_anchor(lap, tmp_path):
    with running(tmp_path, "--data-dir", tmp_path) as server:
        scan(server, "hall", lap)
    frames = lap.moved(WORLD).frames

    async def come_back(url):
        async with AsyncClient(url, room="hall", up="z", budget_ms=0) as client:
            results = [await client.label(frame) for frame in frames[:9]]
            await client.anchor("second", WORLD)
            mesh = await client.mesh()
            return results, await client.scene(), mesh, await client.mesh(mesh.version)

    with running(tmp_path, "--data-dir", tmp_path) as server:
        results, scene, mesh, changes = asyncio.run(come_back(server.url))
        anchors = json.loads(export(server, "hall", "json")[1])["anchors"]
    first, last = (
        (r.located, r.search, r.epoch, r.epoch_reason) for r in (results[0], results[-1])
    )
    assert (first, last) == ((False, "pending", 0, None), (True, None, 1, "located"))
    assert np.allclose(scene["room_pose"], WORLD.ravel(), atol=0.01)
    assert (scene["anchors"][0]["name"], scene["anchors"][0]["data"]) == (NAME, b"\x00\xff")
    assert np.allclose(scene["anchors"][0]["pose"], (WORLD @ CUP).ravel(), atol=0.01)
    assert [base64.b64decode(each["data"]) for each in anchors] == [b"\x00\xff", b""]
    assert np.allclose(anchors[1]["pose"], np.eye(4).ravel(), atol=0.01)
    heights = np.concatenate([b.vertices[b.triangles[b.labels == 1], 2] for b in mesh.blocks])
    assert abs(np.median(heights) - 0.6) < 0.005
    assert (mesh.whole, changes.whole, changes.blocks) == (True, False, [])


def test_frames_are_answered_while_a_search_is_under_way_and_a_resume_keeps_the_place(
    lap, tmp_path
):
    searches = gate(tmp_path, "roomsense.pipeline.visits", "Comparison")
    frames = [with_id(frame_template(frame), 0) for frame in lap.moved(WORLD).frames]
    with running(tmp_path, "--data-dir", tmp_path, patch=searches.patch) as server:
        scan(server, "hall", lap)
        with stream(server, "hall", up="z") as (connection, ready):
            answers = [ask(connection, frame) for frame in frames[:10]]
            assert {(answer["type"], answer["located"]) for answer in answers} == {
                ("labels", False)
            }
            eventually(searches.calls)
            searches.open()
            eventually(lambda: ask(connection, frames[9])["located"])
        eventually(lambda: not rooms(server)["hall"]["clients"])
        with stream(server, "hall", up="z", resume=ready["session"]) as (connection, resumed):
            assert (resumed["epoch"], resumed["epoch_reason"]) == (1, "located")
            assert ask(connection, frames[10])["located"]


def test_anchors_are_checked_limited_and_deleted(server):
    good = {"type": "anchor", "id": 3, "name": "cup", "pose": POSE}
    with stream(server, "anchors only") as (connection, ready):
        most, size = ready["limits"]["anchors"], ready["limits"]["anchor_bytes"]
        for change, code, word in [
            ({"name": None}, "bad_anchor", "name"),
            ({"name": "two\nlines"}, "bad_anchor", "name"),
            ({"name": "x" * 129}, "bad_anchor", "name"),
            ({"data": "text"}, "bad_anchor", "data"),
            ({"data": bytes(size + 1)}, "too_large", str(size)),
            ({"pose": "here"}, "bad_pose", "16"),
            ({"pose": [{}] * 16}, "bad_pose", "16"),
            ({"pose": np.reshape(POSE, (4, 4)).T.ravel().tolist()}, "bad_pose", "transpose"),
            ({"type": "mesh", "since": "1"}, "bad_message", "since"),
        ]:
            error = ask(connection, good | change)
            assert (error["code"], error["id"], word in error["message"]) == (code, 3, True)
        for number in range(most):
            assert ask(connection, good | {"name": str(number), "data": bytes(size)})["id"] == 3
        assert "delete one" in ask(connection, good)["message"]
        for change in {"name": "0"}, {"name": "1", "pose": None}, {"name": "1", "pose": None}, {}:
            assert ask(connection, good | change)["type"] == "anchor"
    eventually(lambda: not rooms(server)["anchors only"]["clients"])
    anchors = json.loads(export(server, "anchors only", "json")[1])["anchors"]
    assert {each["name"] for each in anchors} == {"cup", *map(str, range(most))} - {"1"}
    assert export(server, "anchors only", "glb")[0] == 404


def test_a_private_session_has_anchors_and_a_mesh_until_its_reset(server):
    with stream(server) as (connection, _):
        assert ask(connection, FLOOR)["located"] is False
        ask(connection, {"type": "anchor", "name": "cup", "pose": POSE})
        scene, mesh = ask(connection, {"type": "scene"}), ask(connection, {"type": "mesh"})
        assert (scene["room_pose"], scene["anchors"][0]["pose"]) == (None, pytest.approx(POSE))
        heights = np.frombuffer(b"".join(block["vertices"] for block in mesh["blocks"]), "<f4")[
            1::3
        ]
        assert np.abs(heights).max() < 0.001
        ask(connection, {"type": "reset"})
        scene = ask(connection, {"type": "scene"})
        assert (scene["epoch_reason"], scene["anchors"]) == ("reset", [])
        after = ask(connection, {"type": "mesh", "since": mesh["version"]})
        assert (after["whole"], after["blocks"]) == (True, [])
    with Client(server.url, fuse=False) as client, pytest.raises(InputError, match="fuse"):
        client.anchor("cup", np.eye(4))


def test_replay_finds_the_room_from_a_new_origin_and_the_mesh_is_exported(lap, tmp_path, capsys):
    entries = [
        session_file.entry(number / 30, with_id(frame_template(frame), number))
        for number, frame in enumerate(lap.frames)
    ]
    recording = tmp_path / f"walk{session_file.SUFFIX}"
    recording.write_bytes(session_file.opening({"up": "z", "space": "a"}) + b"".join(entries))
    with running(tmp_path, "--data-dir", tmp_path) as server:
        options = "replay", recording, "--url", server.url, "--room", "hall", "--budget-ms", 0
        assert "from frame 1\n" in run_cli(capsys, *options, "--fps", 0)
        size = eventually(lambda: rooms(server)["hall"]["voxels"])
        report = json.loads(run_cli(capsys, *options, "--fps", 0, "--new-origin", "--json"))
    example = Path(__file__).parents[2] / "examples/07_come_back_to_a_room.py"
    printed = subprocess.check_output([sys.executable, example, recording, tmp_path], text=True)
    assert printed == "Located\nstart says 'I was here', and is 3.0 m along\n"
    assert 1 < report["located_at_frame"][0] < 20
    assert len(RoomStore(tmp_path).load("hall")) < 1.2 * size
    for name in "hall.glb", "hall.OBJ":
        run_cli(capsys, "rooms", "export", "hall", "-o", tmp_path / name, "--data-dir", tmp_path)
    scanned = trimesh.load_scene(tmp_path / "hall.glb").subscene("scanned mesh").to_mesh()
    assert scanned.area == pytest.approx(trimesh.load_mesh(tmp_path / "hall.OBJ").area, rel=0.01)
