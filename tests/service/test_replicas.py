import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

import msgpack
import pytest
from replicas import HAPROXY, TOKEN, Site, free_ports
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from roomsense.service.credentials import certificate
from serving import eventually

pytestmark = pytest.mark.skipif(HAPROXY is None, reason="haproxy is not installed")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("replicas")) as site:
        site.start("a")
        site.start("b")
        with site.haproxy(site.port, site.certificate.cert, site.log):
            yield site


@pytest.fixture
def site(running):
    for name in "ab":
        if name not in running.processes:
            running.start(name)
        running.wait_for(name, "UP")
    return running


@pytest.fixture
def join(site):
    with ExitStack() as stack:
        yield lambda room=None: stack.enter_context(site.client(room))


def replica(client):
    return client.ready["model"]


def client_on(name, join, prefix):
    """A room that is routed to this replica, and its first client."""
    rooms = (f"{prefix}{number}" for number in range(16))
    return next((room, client) for room in rooms if replica(client := join(room)) == name)


@contextmanager
def session(site, source, path="/v1/stream", port=None, **hello):
    trust = ssl.create_default_context(cafile=site.certificate.cert)
    # With TLS 1.3, websockets' threaded client now and then hangs in its handshake.
    trust.maximum_version = ssl.TLSVersion.TLSv1_2
    url = f"wss://127.0.0.1:{port or site.port}{path}"
    with connect(url, ssl=trust, proxy=None, source_address=(source, 0)) as connection:
        connection.send(msgpack.packb({"type": "hello", "token": TOKEN, **hello}))
        yield msgpack.unpackb(connection.recv(60))


def test_a_rooms_clients_share_a_replica(site, join):
    places = {room: replica(join(room)) for room in (f"hall{number}" for number in range(8))}
    assert set(places.values()) == {"a", "b"}
    for number, (room, place) in enumerate(places.items()):
        path = f"/v1/stream?x=1&room=%68{room[1:]}"  # the same name, spelt another way
        with session(site, f"127.0.1.{number + 1}", path, space="here", up="z") as ready:
            assert (ready["room"], ready["model"]) == (room, place)


def test_unnamed_sessions_are_balanced_and_resume(site):
    sources = [f"127.0.2.{number}" for number in range(1, 7)]
    with ExitStack() as stack:
        before = {source: stack.enter_context(session(site, source)) for source in sources}
        assert sorted(ready["model"] for ready in before.values()) == list("aaabbb")
        for source, ready in sorted(before.items(), key=lambda pair: pair[1]["model"]):
            after = stack.enter_context(session(site, source, resume=ready["session"]))
            assert (after["resumed"], after["session"]) == (True, ready["session"])


def test_the_log_has_no_token_or_room(site):
    with session(site, "127.0.3.1", f"/v1/stream?room=bedroom&token={TOKEN}", space="here"):
        pass
    eventually(lambda: "127.0.3.1 rooms/" in site.log.read_text())
    assert TOKEN not in site.log.read_text() and "bedroom" not in site.log.read_text()


def test_replicas_with_another_certificate_get_nothing(site, tmp_path):
    (port,), other = free_ports(1), certificate(None, None, tmp_path)
    with site.haproxy(port, other.cert, log := tmp_path / "log"):
        for name in "ab":  # A request made while one is being marked down is cut, not answered.
            site.wait_for(name, "DOWN", log)
        with pytest.raises(InvalidStatus, match="503"), session(site, "127.0.0.1", port=port):
            pass


def test_a_killed_replica_costs_the_other_nothing_and_takes_no_room_back(site, join, views):
    (room, moved), (_, bystander) = client_on("a", join, "kill"), client_on("b", join, "spare")
    frame, done = views[0].frame, Event()

    def stream():
        answers = []
        while not done.is_set():
            number = bystander.send(frame)
            answer = bystander.receive(60)
            answers.append((answer["type"], answer["id"] == number))
        return answers

    moved.label(frame)
    with ThreadPoolExecutor() as pool:
        streaming = pool.submit(stream)
        try:
            moved.send(frame)
            site.processes.pop("a").kill()
            moved.receive(60)
            assert moved.label(frame).labels.shape == frame.shape
        finally:
            done.set()
    assert (replica(moved), moved.ready["room"]) == ("b", room)
    assert set(streaming.result()) == {("labels", True)} and bystander.reconnects == 0

    site.start("a")
    site.wait_for("a", "UP")
    assert replica(join(room)) == "b"
    assert client_on("a", join, "later")


def test_a_draining_replica_keeps_its_rooms_and_gets_no_others(site, join, views):
    room, staying = client_on("a", join, "drain")
    for view in views[:3]:
        staying.label(view.frame)
    surfaces = staying.scene()["surfaces"]
    draining = site.processes.pop("a")
    draining.send_signal(signal.SIGUSR1)
    site.wait_for("a", "stopping")

    assert {replica(join(f"new{number}")) for number in range(6)} == {"b"}
    with session(site, "127.0.4.1") as one, session(site, "127.0.4.2") as other:
        assert one["model"] == other["model"] == "b"
    assert replica(join(room)) == "a"
    assert staying.scene()["surfaces"] and staying.reconnects == 0

    draining.terminate()
    site.wait_for("a", "DOWN")
    # The other replica finds the room in the shared folder.
    found = {each["id"] for each in staying.scene()["surfaces"]}
    assert found >= {each["id"] for each in surfaces if each["kind"] in ("floor", "wall")} != set()
    assert replica(staying) == "b"
