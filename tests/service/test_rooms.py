"""Memory, named rooms and resuming, over real sockets."""

import shutil
import signal
from pathlib import Path

import msgpack
import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from helpers import model_of_40_classes, run_cli
from roomsense.formats.scans import read_scan
from roomsense.labels import NYU40
from roomsense.room.room_file import read_header
from roomsense.room.store import RoomStore
from serving import FLOOR, ask, export, floor_at, http, rooms, running, stream, take, visit


def test_a_known_view_is_answered_from_memory_unless_fuse_is_off(server):
    for fuse, source in (True, "memory"), (False, "sparse"):
        with stream(server, fuse=fuse) as (connection, _):
            first, second = ask(connection, FLOOR), ask(connection, FLOOR)
        assert (first["source"], second["source"]) == ("sparse", source)
        assert (second["kept"] == 0) == (second["timing"]["segment"] == 0) == fuse
        assert first["labels"] == second["labels"]


def test_reset_comes_after_earlier_frames_and_erases_no_named_room(server):
    with stream(server, "to reset", space="anchor") as (connection, _):
        for message in FLOOR, {"type": "scene"}, {"type": "reset"}, {**FLOOR, "id": 8}:
            connection.send(msgpack.packb(message))
        answers = {(a["type"], a.get("id")): a for a in (take(connection) for _ in range(4))}
    assert [answers["labels", number]["epoch"] for number in (7, 8)] == [0, 1]
    assert answers["labels", 8]["source"] == "sparse"
    (floor,) = answers["scene", None]["surfaces"]
    assert (floor["kind"], answers["scene", None]["epoch"]) == ("floor", 0)
    assert np.allclose(floor["normal"], (0, 1, 0), atol=0.02)
    assert visit(server, "to reset")["source"] == "memory"


def test_clients_share_a_named_room_whatever_their_labels_and_keep_to_its_space(server):
    with stream(server, "shared", space="anchor") as (first, _):
        ask(first, FLOOR)
        with stream(server, "shared", space="anchor", labels="nyu13") as (second, ready):
            answer = ask(second, FLOOR)
        assert answer["source"] == "memory"
        assert {ready["classes"][label]["name"] for label in answer["labels"]} == {"floor"}
        for named, hello in [
            ("space", {"space": "another"}),
            ("up", {"space": "anchor", "up": "z"}),
            ("model", {"space": "anchor", "model": "gsip"}),
        ]:
            with stream(server, "shared", **hello) as (_, error):
                assert (error["code"], f"`{named}`" in error["message"]) == ("bad_room", True)
    assert visit(server, "unshared")["source"] == "sparse"


def test_a_room_saved_with_40_classes_takes_frames_from_models_with_50_and_40(tmp_path):
    store = RoomStore(tmp_path)
    shutil.copy(Path(__file__).parents[1] / "room/format-1.room", store.path("hall"))
    assert read_header(store.path("hall")).classes == NYU40
    before = store.load("hall").columns("keys", "evidence")
    with running(
        tmp_path, "--data-dir", tmp_path, "--model", model_of_40_classes(tmp_path)
    ) as server:
        for x, model, classes in (5, "sparse", 32), (10, "forty", 22):
            with stream(server, "hall", space="anchor", model=model) as (connection, ready):
                known = ask(connection, FLOOR)
            with stream(server, "hall", space="anchor", model=model) as (connection, ready):
                new = ask(connection, floor_at(x))
            assert (known["source"], new["source"], len(ready["classes"])) == (
                "memory",
                model,
                classes,
            )
            assert set(known["labels"] + new["labels"]) == {1}
    after = store.load("hall").columns("keys", "evidence")
    assert len(after["keys"]) > 2.9 * len(before["keys"])
    assert np.array_equal(
        after["evidence"][np.isin(after["keys"], before["keys"])], before["evidence"]
    )


def test_a_session_resumes_even_while_its_old_connection_seems_alive(server):
    with stream(server) as (old, ready):
        ask(old, {"type": "reset"})
        ask(old, FLOOR)
        with stream(server, resume=ready["session"]) as (new, resumed):
            assert (resumed["resumed"], resumed["session"]) == (True, ready["session"])
            assert take(old)["code"] == "resumed"
            answer = ask(new, FLOOR)
            assert (answer["source"], answer["epoch"]) == ("memory", 1)
    with stream(server, resume="unknown") as (connection, fresh):
        assert not fresh["resumed"]
        assert ask(connection, FLOOR)["epoch"] not in (0, 1)


def test_deleting_a_room_takes_it_from_its_clients(server):
    with stream(server, "doomed", space="anchor") as (connection, _):
        ask(connection, FLOOR)
        assert [http(server, "/v1/rooms?room=doomed", None, "DELETE")[0] for _ in "12"] == [
            204,
            404,
        ]
        answer = ask(connection, FLOOR)
    assert (answer["source"], answer["epoch"]) == ("sparse", 1)
    assert "doomed" not in rooms(server)


def test_rooms_return_whole_after_a_stop_and_their_names_are_not_paths(tmp_path, capsys):
    names, data = ["../../up", "Hall", "hall", "NUL", "/etc/x", "küche <b>"], tmp_path / "a" / "b"
    with running(tmp_path, "--data-dir", data) as server:
        for x, name in enumerate(names):
            visit(server, name, floor_at(100 * x))
        assert visit(server, "two\nlines")["code"] == "bad_room"
        with stream(server, "open", space="anchor") as (connection, _):
            ask(connection, FLOOR)
            assert ask(connection, {"type": "scene"})["surfaces"]
            before = export(server, "open", "json")
            server.process.terminate()
            assert server.process.wait() == 0
    assert {path.parent for path in tmp_path.rglob("*.room")} == {data}
    with running(tmp_path, "--data-dir", data) as server:
        assert set(rooms(server)) == {*names, "open"}
        assert export(server, "open", "json") == before
        for x, name in enumerate(names):
            assert visit(server, name, floor_at(100 * x))["source"] == "memory"
        (tmp_path / "http.ply").write_bytes(export(server, "hall")[1])
        assert export(server, "absent")[0] == 404
    run_cli(capsys, "rooms", "export", "hall", "-o", tmp_path / "cli.ply", "--data-dir", data)
    assert (tmp_path / "cli.ply").read_bytes() == (tmp_path / "http.ply").read_bytes()
    points = read_scan(tmp_path / "http.ply").points
    assert np.allclose(points.mean(axis=0), (200, 0, 2), atol=0.05)


KILL_IN_THE_SECOND_SAVE = """
import itertools, os, numpy
save, calls = numpy.save, itertools.count()
numpy.save = lambda *a, **k: os.kill(os.getpid(), 9) if next(calls) == 9 else save(*a, **k)
"""


def test_a_kill_in_the_middle_of_a_save_leaves_the_last_whole_room(tmp_path):
    with running(tmp_path, "--data-dir", tmp_path, patch=KILL_IN_THE_SECOND_SAVE) as server:
        visit(server, "hall")
        saved = export(server, "hall")
        with stream(server, "hall", space="anchor") as (connection, _):
            ask(connection, floor_at(1.5))
        assert server.process.wait(60) == -signal.SIGKILL
    assert list(tmp_path.glob("*.partial"))
    with running(tmp_path, "--data-dir", tmp_path) as server:
        assert export(server, "hall") == saved


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs prlimit")
def test_disk_faults_and_limits_affect_only_their_room(tmp_path):
    store = RoomStore(tmp_path)
    store.path("damaged").write_bytes(b"PK nonsense")
    with running(tmp_path, "--data-dir", tmp_path, "--max-rooms", 3) as server:
        error = visit(server, "damaged")
        assert (error["code"], "delete the room" in error["message"]) == ("bad_room", True)
        assert store.path("damaged").read_bytes() == b"PK nonsense"
        assert "damaged" in rooms(server)[None]["file"]

        lock = store.lock("elsewhere")
        with stream(server, "elsewhere", space="anchor") as (connection, error):
            assert error["code"] == "room_busy"
            with pytest.raises(ConnectionClosed, match="1013"):
                take(connection)
        lock.release()

        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_FSIZE, (2000, psutil.RLIM_INFINITY))
        visit(server, "hall")
        assert "stays in memory" in server.log.read_text()
        assert visit(server, "hall")["source"] == "memory"
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)

        visit(server, "third")
        assert "limit of 3 rooms" in visit(server, "fourth")["message"]
        assert http(server, "/v1/rooms?room=damaged", None, "DELETE")[0] == 204
        assert visit(server, "fourth")["type"] == "labels"
    assert len(store.load("hall")) > 500
