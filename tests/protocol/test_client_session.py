import random

import msgpack
import numpy as np
import pytest

from roomsense import Frame, InputError, RoomsenseError
from roomsense.frames.packed import frame_template
from roomsense.protocol.client_session import ClientSession, is_lost, is_worth_retrying

TEMPLATE = frame_template(Frame(points=np.zeros((1, 3))))


def ready(session="first", classes=("floor",)):
    return {"session": session, "classes": classes, "window": 2, "limits": {"message_bytes": 99}}


def resume(session):
    return msgpack.unpackb(session.hello()).get("resume")


@pytest.fixture
def session():
    session = ClientSession("den", {"up": "z"})
    assert msgpack.unpackb(session.hello()) == {"type": "hello", "up": "z"}
    session.connected(ready())
    return session


def test_the_latest_session_is_resumed_unless_the_classes_change(session):
    assert (resume(session), session.reconnects) == ("first", 0)
    session.connected(ready("second"))
    assert (resume(session), session.reconnects, session.room) == ("second", 1, "den")
    with pytest.raises(RoomsenseError, match="other classes"):
        session.connected(ready(classes=("wall",)))


def test_the_old_memory_is_not_resumed_until_every_reset_is_confirmed(session):
    for number, _ in [session.request("reset"), session.request("reset")]:
        assert resume(session) not in (None, "first")
        session.received({"type": "reset", "id": number, "epoch": 1})
    assert (resume(session), session.room) == ("first", None)


def test_a_stopping_server_is_left_for_the_next_connection(session):
    number, _ = session.request("frame", TEMPLATE)
    session.received(answer := {"type": "dropped", "id": number, "reason": "stopping"})
    assert session.is_stopping and is_lost(answer)
    assert not is_lost({**answer, "reason": "superseded"})
    session.connected(ready())
    assert not session.is_stopping


def test_an_error_without_an_id_frees_the_window_unless_it_announces_a_close(session):
    session.request("frame", b"junk")
    session.request("frame", TEMPLATE)
    assert not session.received({"type": "error", "code": "idle"})
    assert session.is_window_full
    assert session.received({"type": "error", "code": "bad_message"})
    assert not session.is_window_full


def test_an_oversized_frame_is_refused_and_awaits_no_answer(session):
    with pytest.raises(InputError, match="limit is 99"):
        session.request("frame", bytes(99))
    assert session.disconnected() == []


def test_only_a_busy_server_is_worth_a_retry():
    codes = "server_full", "room_busy", "bad_token", "bad_room"
    assert [is_worth_retrying(InputError("", code)) for code in codes] == [True, True, False, False]


@pytest.mark.parametrize("seed", range(5))
def test_each_request_gets_exactly_one_answer(session, seed):
    rng, at_server, sent, answered = random.Random(seed), [], [], []
    for _ in range(500):
        step = rng.choice(["frame", "frame", "scene", "reset", "answer", "answer", "lose"])
        if step == "lose":
            answered += [answer["id"] for answer in session.disconnected()]
            at_server.clear()
            session.connected(ready())
        elif step != "answer":
            number, message = session.request(step, TEMPLATE)
            at_server.append(msgpack.unpackb(message))
            sent.append(number)
        elif at_server:
            request = at_server.pop(rng.randrange(len(at_server)))
            session.received({"type": rng.choice(["labels", "error"]), "id": request["id"]})
            answered.append(request["id"])
        assert session.is_window_full == (sum(m["type"] == "frame" for m in at_server) >= 2)
    answered += [answer["id"] for answer in session.disconnected()]
    assert sorted(answered) == sent == sorted(set(sent))
