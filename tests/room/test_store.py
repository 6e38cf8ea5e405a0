import errno
import zipfile

import pytest

from roomsense import RoomsenseError
from roomsense.room.store import RoomStore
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
