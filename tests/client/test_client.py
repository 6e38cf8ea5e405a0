import asyncio
import gc
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgpack
import numpy as np
import psutil
import pytest

from roomsense import Client, Frame, InputError, RoomsenseError
from roomsense.client import websocket
from roomsense.client.rooms import RemoteRooms
from roomsense.protocol.pairing import Pairing
from roomsense.service.credentials import certificate
from scripted import Peer, scripted
from serving import eventually

FRAME = Frame(points=np.zeros((3, 3)))


def closing_with(code, frames=1):
    def script(peer):
        peer.greet()
        for _ in range(frames):
            peer.take()
        peer.connection.close(code)

    return script


def test_a_link_admits_its_own_certificate_and_no_other(tmp_path, monkeypatch):
    ours, other = (certificate(None, None, tmp_path / name) for name in "ab")
    requests = []
    with scripted(certificate=ours, process_request=lambda _, r: requests.append(r)) as server:
        with pytest.raises(RoomsenseError, match="another certificate") as refusal:
            Client(Pairing("127.0.0.1", server.port, "sesame", other.sha256).link, room="den")
        with pytest.raises(RoomsenseError, match=r"not trusted.*pairing link"):
            Client(server.url, token="sesame")
        assert not requests
        assert "sesame" not in str(refusal.value)
        with Client(Pairing("127.0.0.1", server.port, "a+b &é", ours.sha256).link) as client:
            assert client.label(Frame(points=np.zeros((500_000, 3)))).labels.shape == (500_000,)
        assert server.hellos[0]["token"] == "a+b &é"
        monkeypatch.setenv("SSL_CERT_FILE", str(ours.cert))
        Client(server.url).close()
        assert len(server.hellos) == 2


@pytest.mark.parametrize(
    "url", ["", "ftp://x", "ws://", "ws://[", "x:port", "a..b", "roomsense://"]
)
def test_a_bad_url_is_explained(url):
    with pytest.raises(InputError, match=r"URL|pairing link"):
        Client(url)


def test_lost_frames_come_back_as_dropped_and_the_session_resumes():
    with scripted(closing_with(1012, frames=2)) as server, Client(server.url, room="a b") as client:
        numbers = [client.send(FRAME), client.send(FRAME)]
        for number in numbers:
            assert client.receive(30) == {"type": "dropped", "id": number, "reason": "disconnected"}
        assert client.receive(0.01) is None
        assert server.connections == 1
        assert client.label(FRAME).source == "x"
    assert [hello.get("resume") for hello in server.hellos] == [None, "s1"]
    assert server.paths == ["/v1/stream?room=a+b"] * 2


def test_label_moves_on_from_a_stopping_server_and_shows_the_new_memory():
    def stopping(peer):
        peer.greet()
        peer.answer(peer.take())
        with suppress(TimeoutError):
            while True:
                frame = msgpack.unpackb(peer.connection.recv(0.5))
                peer.say(type="dropped", id=frame["id"], reason="stopping")
        peer.connection.close(1012)

    with scripted(stopping) as server, Client(server.url) as client:
        before, after, later = (client.label(FRAME).epoch for _ in range(3))
    assert 7 == before != after == later


def test_label_waits_out_a_full_server():
    busy = [
        lambda peer, code=code: peer.refuse(code, 1013) for code in ("server_full", "room_busy")
    ]
    with scripted(closing_with(1012), *busy) as server, Client(server.url) as client:
        assert client.label(FRAME).kept == 1
        assert (server.connections, client.reconnects) == (4, 1)


@pytest.mark.parametrize(
    ("scripts", "cause"),
    [
        ([closing_with(1008)], "1008"),
        ([closing_with(1012), lambda peer: peer.refuse("bad_token", 1008)], "bad_token"),
        ([closing_with(1012), lambda peer: peer.greet(["wall"])], "other classes"),
    ],
)
def test_a_refusal_is_final(scripts, cause):
    with scripted(*scripts) as server, Client(server.url) as client:
        for _ in range(2):
            with pytest.raises(RoomsenseError, match=cause):
                client.label(FRAME)
        assert server.connections == len(scripts)


def test_a_frame_that_kills_every_connection_is_given_up():
    with scripted(*[closing_with(1011)] * 4) as server, Client(server.url) as client:
        with pytest.raises(RoomsenseError, match="lost 4 times"):
            client.label(FRAME)
        assert client.label(FRAME).kept == 1


def test_reconnecting_gives_up_in_the_end():
    with scripted(closing_with(1012)) as server:
        client = Client(server.url, reconnect_seconds=0.1)
        client.send(FRAME)
        assert client.receive(30)["type"] == "dropped"
    with client, pytest.raises(RoomsenseError, match=r"no server at|failed"):
        client.label(FRAME)


def test_a_reset_leaves_the_room_for_good_even_if_its_answer_is_lost():
    with scripted(closing_with(1012)) as server, Client(f"{server.url}?room=den") as client:
        client.reset()
    assert server.paths == ["/v1/stream?room=den", "/v1/stream"]
    assert server.hellos[1]["resume"] != "s1"


def test_scene_keeps_the_answers_to_frames_under_way():
    with scripted() as server, Client(server.url) as client:
        number = client.send(FRAME)
        assert client.scene() == {"type": "scene", "epoch": 1}
        assert client.receive(0)["id"] == number


def test_an_idle_client_answers_pings_and_loses_no_frame_to_an_idle_close():
    is_closed, pongs = threading.Event(), []

    def script(peer):
        peer.greet()
        pongs.append(peer.connection.ping().wait(30))
        peer.say(type="error", code="idle", message="")
        peer.connection.close(1001)
        is_closed.set()

    with scripted(script) as server, Client(server.url) as client:
        assert is_closed.wait(60)
        number = client.send(FRAME)
        assert (client.receive(30)["id"], pongs) == (number, [True])
        assert len(server.messages) == 1


@pytest.mark.parametrize("points", [3, 1_000_000])
def test_a_server_that_falls_silent_is_left(monkeypatch, points):
    monkeypatch.setattr(websocket, "_PING_EVERY_SECONDS", 0.3)
    is_done = threading.Event()

    def script(peer):
        peer.greet()
        with peer.connection.protocol_mutex:  # Nothing is read, and no ping is answered.
            is_done.wait(60)

    with scripted(script) as server, Client(server.url) as client:
        monkeypatch.setattr(websocket, "_DEAD_AFTER_SECONDS", 0.1)
        client.send(Frame(points=np.zeros((points, 3))))
        assert client.receive(30)["reason"] == "disconnected"
        is_done.set()


def test_an_answer_may_come_in_fragments():
    def script(peer):
        peer.greet()
        data = msgpack.packb({"type": "dropped", "id": peer.take()["id"], "reason": "superseded"})
        peer.connection.send([data[:5], data[5:9], data[9:]])

    with scripted(script) as server, Client(server.url) as client:
        client.send(FRAME)
        assert client.receive(30)["reason"] == "superseded"


def test_one_thread_may_send_while_another_receives():
    def dying(peer):
        peer.greet()
        for _ in range(20):
            peer.answer(peer.take())
        peer.connection.close_socket()

    with scripted(dying, dying, Peer.behave) as server, Client(server.url) as client:
        with ThreadPoolExecutor(1) as pool:
            answers = pool.submit(lambda: [client.receive(30)["id"] for _ in range(200)])
            for _ in range(200):
                client.send(FRAME)
                time.sleep(0.001)
        assert sorted(answers.result()) == list(range(200))


def test_an_oversized_frame_and_a_closed_client_are_refused():
    with scripted() as server:
        with Client(server.url) as client, pytest.raises(InputError, match="limit"):
            client.send(bytes(1 << 25))
        with pytest.raises(RoomsenseError, match="closed"):
            client.label(FRAME)
        assert server.connections == 1


@pytest.mark.parametrize("path", ["/a/room sense", "/a/room%20sense/", "/a/room sense/v1/stream"])
def test_a_service_under_a_prefix_is_found(path):
    def list_rooms(connection, request):
        if request.path == "/a/room%20sense/v1/rooms":
            return connection.respond(200, '{"rooms": [{"name": "den"}]}')

    with scripted(process_request=list_rooms) as server:
        Client(f"{server.url}{path}?room=den").close()
        assert RemoteRooms(server.url + path, None).entries() == [{"name": "den"}]
    assert server.paths == ["/a/room%20sense/v1/stream?room=den"]


def test_neither_a_redirect_nor_a_proxy_gets_the_token(monkeypatch):
    def redirect(connection, _):
        response = connection.respond(307, "")
        response.headers["Location"] = other.url
        return response

    requests = []
    with (
        scripted(process_request=lambda _, request: requests.append(request)) as other,
        scripted(process_request=redirect) as server,
    ):
        monkeypatch.setenv("ws_proxy", other.url.replace("ws", "http"))
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(RoomsenseError, match="redirect"):
            Client(server.url, token="sesame")
    assert not requests


def test_another_kind_of_server_is_named():
    with (
        scripted(lambda peer: peer.connection.send("Welcome") or peer.take()) as server,
        pytest.raises(RoomsenseError, match="not a roomsense server"),
    ):
        Client(server.url)


def test_it_works_inside_a_running_event_loop():
    async def cell():
        with Client(server.url) as client:
            return client.label(FRAME).keyframes, client.scene()["epoch"], client.receive(0)

    with scripted() as server:
        assert asyncio.run(cell()) == (3, 1, None)


def test_threads_that_label_at_once_get_their_own_answers():
    frames = [Frame(points=np.zeros((n, 3))) for n in range(1, 200)]
    with scripted() as server, Client(server.url) as client, ThreadPoolExecutor(4) as pool:
        assert [r.labels.size for r in pool.map(client.label, frames)] == list(range(1, 200))


def test_a_large_frame_arrives_without_another_call(tmp_path):
    ours = certificate(None, None, tmp_path)
    with scripted(certificate=ours) as server:
        with Client(Pairing("127.0.0.1", server.port, None, ours.sha256).link) as client:
            client.send(Frame(points=np.zeros((1_000_000, 3))))
            eventually(lambda: server.messages)
        assert len(server.messages[0]) > 12_000_000


def test_closing_ends_the_waits_of_other_threads():
    def deaf(peer):
        peer.greet()
        while True:
            peer.take()

    with scripted(deaf) as server, ThreadPoolExecutor(2) as pool:
        with Client(server.url) as client:
            waits = [pool.submit(client.receive), pool.submit(client.label, FRAME)]
            eventually(lambda: server.messages)
        for wait in waits:
            with pytest.raises(RoomsenseError, match="closed"):
                wait.result(30)


def test_closed_failed_and_forgotten_clients_leave_nothing_open(server):
    def held():
        threads = [thread for thread in threading.enumerate() if "roomsense c" in thread.name]
        return len(threads), psutil.Process().num_fds()

    gc.collect()
    before = held()
    with Client(server.url) as kept:
        kept.label(FRAME)
    with pytest.raises(InputError, match="absent"):
        Client(server.url, model="absent")
    Client(server.url).label(FRAME)
    gc.collect()
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


PROGRAM = """
import asyncio, signal, sys, threading, numpy, roomsense
signal.signal(signal.SIGINT, signal.default_int_handler)
client = roomsense.Client(sys.argv[1])

def label(count):
    try:
        print(client.label(roomsense.Frame(points=numpy.zeros((count, 3)))).labels.size)
    except KeyboardInterrupt:
        print("interrupted")

async def cell():
    label(1)

asyncio.new_event_loop().run_until_complete(cell()) if sys.argv[2] == "True" else label(1)
label(2)
"""


@pytest.mark.parametrize("is_in_a_loop", [False, True])
def test_ctrl_c_leaves_it_usable_and_a_process_exits_without_closing_it(is_in_a_loop):
    def late(peer):
        peer.greet()
        for frame in [peer.take(), peer.take()]:
            peer.answer(frame)
        peer.take()

    with scripted(late) as server:
        command = [sys.executable, "-c", PROGRAM, server.url, str(is_in_a_loop)]
        with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
            try:
                eventually(lambda: server.messages)
                time.sleep(0.1)
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=25) == ("interrupted\n2\n", "")
            finally:
                process.kill()
