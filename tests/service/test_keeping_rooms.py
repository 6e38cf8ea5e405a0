"""The ways in which a room could be lost, over real sockets."""

import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote

import msgpack
import psutil
import pytest
from websockets.sync.client import connect

from helpers import run_cli
from roomsense import Client, Pipeline
from roomsense.cli import connecting
from roomsense.frames.packed import read_frame
from roomsense.pipeline.memory import StreamMemory
from roomsense.room.store import RoomStore
from roomsense.scene.describe import describe_room
from roomsense.scene.export import export_room
from serving import (
    FLOOR,
    ask,
    eventually,
    export,
    floor_at,
    gate,
    http,
    metric,
    request_export,
    rooms,
    running,
    stream,
    take,
    visit,
)
from viewing import save_hall, steady_walk, viewing

# Saves of the room "cursed" fail for as long as a file is there.
FAILING_SAVES = """
import os
from roomsense.room.store import RoomStore
from roomsense.service import saved_rooms
saved_rooms.SAVE_SECONDS, save = 0.05, RoomStore.save
def failing(self, room):
    if room.name == "cursed" and os.path.exists({0!r}):
        raise MemoryError
    save(self, room)
RoomStore.save = failing
"""
# Python tells this hook of each file that is opened, listed, renamed or removed.
AUDIT = """
import asyncio, sys, traceback
def audit(event, arguments):
    is_disk = event in ("open", "os.listdir", "os.scandir", "os.remove", "os.rename", "os.mkdir",
                        "fcntl.flock", "tempfile.mkdtemp", "shutil.rmtree")
    if is_disk and asyncio._get_running_loop() and not any(  # Libraries load their own code.
        part in frame.f_code.co_filename
        for frame, _ in traceback.walk_stack(None) for part in ("importlib", "/inspect.py")
    ):
        print("ON THE LOOP", event, arguments[0], file=sys.stderr)
sys.addaudithook(audit)
"""


@pytest.fixture(scope="module")
def saving_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saving")
    with running(folder, "--data-dir", folder) as server:
        yield server, RoomStore(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="sets XDG_DATA_HOME")
def test_rooms_are_saved_by_default_and_at_a_hangup(tmp_path, capsys, monkeypatch):
    folder = tmp_path / "share/roomsense/rooms"
    with running(tmp_path) as server, stream(server, "hall", space="anchor") as (connection, _):
        assert server.process.stdout.readline() == f"Named rooms are saved in {folder}\n"
        ask(connection, FLOOR)
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(60) == 0
    assert len(RoomStore(folder).load("hall")) > 500

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    with socket.socket() as deaf:  # It holds a port on which nothing listens.
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(connecting, "DEFAULT_PORT", deaf.getsockname()[1])
        assert "hall" in run_cli(capsys, "rooms", "list")


def test_saving_can_be_turned_off(tmp_path):
    with running(tmp_path, "--no-save-rooms") as server:
        assert "not saved" in server.process.stdout.readline()
        assert [visit(server, "hall")["source"] for _ in range(2)] == ["sparse", "memory"]
    assert not list(tmp_path.rglob("*.room"))


def test_joins_and_saves_pass_a_stuck_export_and_abandoned_exports_are_dropped(tmp_path):
    save_hall(tmp_path, "large", 20, 20)
    exports = gate(tmp_path, "roomsense.service.scenes", "export_room")
    with running(tmp_path, "--data-dir", tmp_path, patch=exports.patch) as server:
        with ExitStack() as stack:
            for labels in ["arkit", "nyu13", "nyu40"] * 10:
                stack.enter_context(request_export(server, f"room=large&labels={labels}"))
            eventually(exports.calls)
            assert visit(server, "hall")["type"] == "labels"
            assert len(RoomStore(tmp_path).load("hall")) > 500
        visit(server, "hall")  # By its end, the server has seen the requests go.
        exports.open()
        assert export(server, "large")[0] == 200
        assert exports.calls() == 2


def test_a_stop_saves_every_room_while_a_reader_is_stuck_loading(tmp_path):
    save_hall(tmp_path, "large", 20, 20)
    loads = gate(tmp_path, "roomsense.room.store", "load_room")
    with (
        running(tmp_path, "--data-dir", tmp_path, patch=loads.patch) as server,
        ExitStack() as stack,
    ):
        for _ in range(30):
            stack.enter_context(request_export(server, "room=large"))
        eventually(loads.calls)
        for name in "abcde":
            ask(stack.enter_context(stream(server, name, space="anchor"))[0], FLOOR)
        server.process.terminate()
        assert server.process.wait(60) == 0
    assert all(len(RoomStore(tmp_path).load(name)) > 500 for name in "abcde")


def test_viewers_exports_and_clients_share_one_copy_until_the_file_changes(tmp_path):
    save_hall(tmp_path, "hall", 20, 20)
    loads = gate(tmp_path, "roomsense.room.store", "load_room")
    loads.open()
    with running(tmp_path, "--data-dir", tmp_path, patch=loads.patch) as server:
        for form in ["ply", "json"] * 3:
            with viewing(server) as viewer:
                viewer.send("watch", source="room:hall")
                viewer.until(lambda: len(viewer.voxels) == 400)
            assert export(server, "hall", form)[0] == 200
        with stream(server, "hall", space="hall", up="z") as (_, ready):
            assert (ready["room"], metric(server, "roomsense_rooms")) == ("hall", 1)
        assert loads.calls() == 1
        eventually(lambda: not rooms(server)["hall"]["clients"])
        save_hall(tmp_path, "hall", 30, 30)
        assert json.loads(export(server, "hall", "json")[1])["voxels"] == 900


def test_a_closed_rooms_slow_scene_does_not_hold_up_a_live_one(tmp_path):
    save_hall(tmp_path, "hall", 20, 20)
    is_hall = "len(arguments[0]) == 400"
    scenes = gate(tmp_path, "roomsense.scene.find", "_find", is_hall)
    with (
        running(tmp_path, "--data-dir", tmp_path, patch=scenes.patch) as server,
        viewing(server) as stuck,
        viewing(server) as viewer,
        Client(server.url, up="z", budget_ms=0) as client,
    ):
        stuck.send("watch", source="room:hall")
        stuck.until(lambda: stuck.voxels)
        eventually(scenes.calls)
        viewer.watch_session(client)
        for frame in steady_walk(20):
            client.label(frame)
        viewer.until(lambda: viewer.objects)
        assert client.scene()["objects"]


def test_one_rooms_failing_save_stops_no_other_and_shows(tmp_path):
    (curse := tmp_path / "curse").touch()
    store, patch = RoomStore(tmp_path), FAILING_SAVES.format(str(curse))
    with running(tmp_path, "--data-dir", tmp_path, patch=patch) as server:
        with (
            stream(server, "cursed", space="anchor") as (cursed, _),
            stream(server, "sound", space="anchor") as (sound, _),
        ):
            ask(cursed, FLOOR)
            eventually(lambda: metric(server, "roomsense_failed_saves_total") >= 2)
            assert metric(server, "roomsense_unsaved_rooms") == 1
            assert http(server, "/readyz") == (503, b'{"status":"not_saving"}')
            ask(sound, FLOOR)
            first = eventually(lambda: store.load("sound"))

            curse.unlink()
            eventually(lambda: http(server, "/readyz")[0] == 200)
            assert len(store.load("cursed")) == len(first)
            curse.touch()
            for connection in cursed, sound:
                ask(connection, floor_at(1.5))
            server.process.terminate()
            assert server.process.wait(60) == 1
        assert "changes to 'cursed' could not be saved" in server.log.read_text()
    assert len(store.load("sound")) > len(first)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs a limit on files' size")
def test_a_failed_export_leaves_the_earlier_one(tmp_path):
    save_hall(tmp_path, "hall", 100, 100)
    (output := tmp_path / "hall.ply").write_bytes(b"the earlier export")
    program = (
        "import resource; from roomsense.cli.main import main; from roomsense.room.store import *\n"
        f"RoomStore(Path({str(tmp_path)!r})).load('hall')\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); main()"
    )
    arguments = ["rooms", "export", "hall", "-o", output, "--data-dir", tmp_path]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    assert f"cannot write {output}: File too large".encode() in done.stderr
    assert output.read_bytes() == b"the earlier export"


@pytest.mark.parametrize("fate", ["kept", "deleted", "deleted on disk", "made again"])
def test_a_session_resumes_only_into_the_room_that_it_left(saving_server, fate):
    server, store = saving_server
    with stream(server, fate, space="anchor") as (connection, before):
        ask(connection, FLOOR)
    eventually(lambda: not rooms(server)[fate]["clients"])
    if fate == "deleted on disk":
        store.delete_closed(fate)
    elif fate != "kept":
        http(server, f"/v1/rooms?room={quote(fate)}", None, "DELETE")
    if fate == "made again":
        visit(server, fate)
    with stream(server, fate, space="anchor", resume=before["session"]) as (_, after):
        assert after["resumed"] == (after["epoch"] == before["epoch"]) == (fate == "kept")


@pytest.mark.parametrize("way", ["server", "command", "locked"])
def test_an_exported_id_never_names_another_thing(saving_server, way, tmp_path, capsys):
    server, store = saving_server
    visit(server, way)
    if way == "command":
        output = tmp_path / "room.json"
        run_cli(capsys, "rooms", "export", way, "-o", output, "--data-dir", store.folder)
        (exported,) = json.loads(output.read_text())["surfaces"]
    else:
        with store.lock(way) if way == "locked" else ExitStack():
            (exported,) = json.loads(export(server, way, "json")[1])["surfaces"]

    # Another process loads the room, and scans a floor 20 m away.
    room = store.load(way)
    assert [each.id for each in room.last_scene.surfaces] == [exported["id"]] * (way != "locked")
    for x in -21, -20:
        memory = StreamMemory(room, "anchor")
        Pipeline("sparse", fuse=True, memory=memory).label(read_frame(floor_at(x), "y"))
        memory.pause()
    elsewhere = [each for each in describe_room(room)["surfaces"] if each["polygon"][0][0] < -10]
    assert [each["id"] != exported["id"] for each in elsewhere] == [True]


def test_a_resume_and_a_save_wait_for_the_last_frame(tmp_path):
    frames = gate(tmp_path, "roomsense.pipeline.stages", "decode", "arguments[0].shape == (48, 64)")
    frames.open()  # The warm-up has frames of this size too.
    with running(tmp_path, "--data-dir", tmp_path, patch=frames.patch) as server:
        frames.close()
        with stream(server, "hall", space="anchor") as (old, ready):
            calls = frames.calls()
            old.send(msgpack.packb(FLOOR))
            eventually(lambda: frames.calls() > calls)
        with connect(f"{server.url}?room=hall", proxy=None) as new:
            new.send(
                msgpack.packb({"type": "hello", "space": "anchor", "resume": ready["session"]})
            )
            with pytest.raises(TimeoutError):
                new.recv(0.5)
            frames.open()
            assert take(new)["resumed"]
            assert ask(new, FLOOR)["source"] == "memory"


def test_fusing_scenes_exports_and_saves_share_one_room(tmp_path):
    patch = FAILING_SAVES.format("")
    with running(tmp_path, "--data-dir", tmp_path, "--room-voxels", 10_000, patch=patch) as server:
        options, store = (
            {"room": "hall", "space": "a", "up": "z", "budget_ms": 0},
            RoomStore(tmp_path),
        )
        frames, is_done = steady_walk(80), threading.Event()

        def fuse(part):
            with Client(server.url, **options) as client:
                return {client.label(frame).epoch for frame in part}

        def repeat(job):
            results = [job()]
            while not is_done.is_set():
                results.append(job())
            return results

        with Client(server.url, **options) as asker, ThreadPoolExecutor(6) as pool:
            asker.label(frames[0])
            eventually(store.path("hall").exists)
            jobs = (
                lambda: asker.scene()["surfaces"][0]["id"] > 0,
                lambda: export(server, "hall")[1].startswith(b"ply"),
                lambda: json.loads(export(server, "hall", "json")[1])["voxels"] > 0,
                lambda: len(store.load("hall")) > 0,  # Loading checks every voxel of a save.
            )
            readers = [pool.submit(repeat, job) for job in jobs]
            try:
                assert list(pool.map(fuse, (frames, frames[::2]))) == [{0}, {0}]
            finally:
                is_done.set()
            assert all(all(reader.result()) for reader in readers)
            live = export(server, "hall")[1]
    saved = export_room(store.load("hall"), "ply", None, store.save_ids_of_closed)
    assert saved == live
    assert "Traceback" not in server.log.read_text()


def test_no_event_loop_touches_the_disk(tmp_path):
    options = "--data-dir", tmp_path, "--record", tmp_path, "--latency-log", tmp_path / "latency"
    with running(tmp_path, *options, patch=AUDIT) as server, viewing(server) as viewer:
        visit(server, "hall")
        viewer.send("watch", source="room:hall")
        viewer.until(lambda: viewer.voxels)
        assert http(server, "/v1/segment?up=y", export(server, "hall")[1])[0] == 200
        for path in "/", "/metrics", "/v1/models", "/v1/rooms/export?room=hall&format=json":
            assert http(server, path)[0] == 200
        assert http(server, "/v1/rooms?room=hall", None, "DELETE")[0] == 204
    assert "ON THE LOOP" not in server.log.read_text()
