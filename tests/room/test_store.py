import errno
import zipfile
from pathlib import Path

import numpy as np
import pytest

from roomsense import RoomsenseError
from roomsense.room.mesh import whole_mesh
from roomsense.room.room_file import load_room
from roomsense.room.store import RoomStore
from roomsense.scene.describe import describe_anchors, describe_room
from viewing import save_hall


def test_a_room_keeps_its_identity_and_a_new_one_of_its_name_has_another(tmp_path):
    store = RoomStore(tmp_path)
    save_hall(tmp_path, "hall", 5, 5)
    store.save(first := store.load("hall"))
    assert store.is_current(first)
    assert store.load("hall").identity == first.identity
    save_hall(tmp_path, "hall", 5, 5)
    assert not store.is_current(first)
    assert store.load("hall").identity != first.identity


@pytest.mark.parametrize("fault", [MemoryError(), OSError(errno.EMFILE, "Too many open files")])
def test_nobody_is_told_to_delete_a_room_that_may_be_whole(tmp_path, monkeypatch, fault):
    def fail(*_):
        raise fault

    save_hall(tmp_path, "hall", 5, 5)
    monkeypatch.setattr(zipfile, "ZipFile", fail)
    with pytest.raises(RoomsenseError) as refusal:
        RoomStore(tmp_path).load("hall")
    assert (refusal.value.code, "delete" in str(refusal.value)) == ("server_fault", False)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_room_of_each_released_format_opens(version):
    room = load_room(Path(__file__).with_name(f"format-{version}.room"))
    heights = whole_mesh(room, room.label_set).vertices[:, 1]
    assert (len(heights) > 800, np.abs(heights).max() < 0.005) == (True, True)
    anchors = [
        (each["name"], each["pose"][3], each["data"])
        for each in describe_anchors(room, room.from_world)
    ]
    assert anchors == [("cup", 0.5, b"\x00\xff")] * (version > 1)
    assert (room.name, room.space, room.up, len(room)) == ("hall", "anchor", "y", 999)
    assert np.allclose(room.to_world(room.snapshot().points).mean(axis=0), (0.5, 0, 2), atol=0.05)
    assert set(room.changes(0).labels) == {room.label_set.classes.index("floor")}
    assert room.has_current_scene == (version > 2)
    (floor,) = describe_room(room)["surfaces"]
    assert (floor["kind"], bool(floor["free"])) == ("floor", True)
