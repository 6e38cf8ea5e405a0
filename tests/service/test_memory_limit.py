import json

import pytest

from roomsense import InputError
from roomsense.room.store import RoomStore
from roomsense.service.memory_limit import MemoryLimit
from serving import FLOOR, ask, eventually, export, floor_at, http, metric, running, stream, visit
from viewing import save_hall

# The process seems as large as a file says, in MB, so that a test need not fill the memory.
PRETEND = """
import pathlib, psutil, types
size = pathlib.Path({0!r})
psutil.Process.memory_info = lambda _: types.SimpleNamespace(rss=int(size.read_text() or 0) * 10**6)
"""


def test_it_unloads_only_as_much_as_it_must_and_then_refuses():
    held = [300, 200, 100]
    limit = MemoryLimit(1000, measure=lambda: 200 + sum(held))
    limit.unloaders.append(lambda: bool(held and held.pop()))
    with limit.reserved(300, "one thing"):
        assert held == [300]
        with pytest.raises(InputError, match="too little for another thing"):
            limit.require(400, "another thing")
        assert held == []
    assert limit.require(400, "another thing") == 650


def test_a_server_at_its_limit_refuses_new_work_and_loses_no_room(tmp_path):
    (size := tmp_path / "size").write_text("100")
    save_hall(tmp_path, "large", 100, 100)
    options = "--data-dir", tmp_path, "--memory-mb", 1000
    with running(tmp_path, *options, patch=PRETEND.format(str(size))) as server:
        with stream(server, "hall", space="anchor") as (connection, ready):
            assert ready["limits"]["memory_bytes"] == 10**9
            ask(connection, FLOOR)
            voxels = metric(server, "roomsense_voxels")
            assert export(server, "large")[0] == 200
            assert metric(server, "roomsense_rooms") == 2

            size.write_text("900")
            eventually(lambda: ask(connection, FLOOR) and "rooms to grow" in server.log.read_text())
            assert metric(server, "roomsense_rooms") == 1
            assert set(ask(connection, floor_at(1.5))["labels"]) == {1}
            assert metric(server, "roomsense_voxels") == voxels
            refusals = [
                visit(server, "another"),
                ask(connection, {"type": "scene"}),
                json.loads(export(server, "large")[1]),
                json.loads(http(server, "/v1/segment", b"0 0 0\n" * 100)[1]),
            ]
            for refusal in refusals:
                assert refusal["code"] == "server_full"
                assert "--memory-mb" in refusal["message"]
        assert len(eventually(lambda: RoomStore(tmp_path).load("hall"))) == voxels

        size.write_text("100")
        eventually(lambda: visit(server, "hall", floor_at(1.5))["source"] == "memory")
