import json
import socket
from urllib.parse import urlsplit

import pytest
from fastapi.routing import APIRoute, APIWebSocketRoute
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from roomsense import create_app
from roomsense.service import pages
from roomsense.service.routes import guarded_routes
from serving import FLOOR, ask, http, running, stream

TOKEN, FRIEND = "open-sesame", "https://friend.example"
# Each guarded route, and its status with the right token.
GUARDED = {
    ("GET", "/metrics"): 200,
    ("GET", "/v1/models"): 200,
    ("POST", "/v1/segment"): 400,
    ("GET", "/v1/segment"): 404,
    ("GET", "/v1/rooms"): 200,
    ("GET", "/v1/rooms/export"): 400,
    ("DELETE", "/v1/rooms"): 400,
}
SOCKETS = ["/v1/stream", "/v1/viewer"]
OPEN = ["/healthz", "/readyz", "/", "/ar"]
FOREIGN = ["https://evil.example", "null", "http://localhost:1", "http://127.0.0.1.evil.example"]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with running(folder, "--token", TOKEN, "--allow-origin", FRIEND) as server:
        yield server
    assert TOKEN not in server.log.read_text()


def greet(server, path, token, **options):
    with connect(server.url.replace("/v1/stream", path), proxy=None, **options) as connection:
        return ask(connection, {"type": "hello", "token": token})


def test_the_tables_list_every_route():
    routes = {(method, r.path) for r in guarded_routes(None).routes for method in r.methods}
    assert routes == set(GUARDED)
    own = create_app(model="sparse").routes
    assert [r.path for r in own if isinstance(r, APIWebSocketRoute)] == SOCKETS
    assert {r.path for r in own if isinstance(r, APIRoute)} - {path for _, path in GUARDED} <= {
        *OPEN,
        "/web/{name:path}",
    }
    assert not [r.path for r in pages.router.routes if r.path.startswith("/v1")]


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_a_route_needs_the_token_and_a_known_origin(guarded, server, method, path):
    def status(target, token=None, **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return http(target, path, b"" if method == "POST" else None, method, **headers)[0]

    allowed = GUARDED[method, path]
    assert [status(guarded, each) for each in (None, "wrong", TOKEN[:-1], "é")] == [401] * 4
    assert status(guarded, TOKEN) == status(guarded, TOKEN, Origin=FRIEND) == allowed
    assert status(guarded, None, Origin=FRIEND) == 401
    for origin in FOREIGN:
        assert status(guarded, TOKEN, Origin=origin) == status(server, Origin=origin) == 403
    assert status(server, Host="evil.example") == 403
    assert status(server, Host="evil.example", Origin="http://evil.example") == 403
    assert status(server, Origin=f"http://{urlsplit(server.url).netloc}") == allowed


@pytest.mark.parametrize("path", SOCKETS)
def test_a_socket_needs_the_token_and_a_known_origin(guarded, server, path):
    for token in None, "wrong", "é", 7, [TOKEN]:
        assert greet(guarded, path, token)["code"] == "bad_token"
    assert greet(guarded, path, TOKEN)["type"] != "error"
    assert greet(guarded, path, TOKEN, origin=FRIEND)["type"] != "error"
    for origin in FOREIGN:
        for target in guarded, server:
            with pytest.raises(InvalidStatus, match="403"):
                greet(target, path, TOKEN, origin=origin)
    address = urlsplit(server.url)
    with (
        socket.create_connection((address.hostname, address.port)) as rebound,
        pytest.raises(InvalidStatus, match="403"),
    ):
        connect(f"ws://evil.example{path}", sock=rebound)


@pytest.mark.parametrize("path", OPEN)
def test_health_and_pages_are_open(guarded, path):
    assert http(guarded, path)[0] == 200


def test_metrics_count_frames_and_hold_no_client_text(guarded):
    with stream(guarded, 'a"} 1\\nevil', token=TOKEN, space="x", budget_ms=1e-6) as (connection, _):
        for message in FLOOR, FLOOR, {"type": "evil"}, {"type": "scene"}:
            ask(connection, message)
        text = http(guarded, "/metrics", Authorization=f"Bearer {TOKEN}")[1].decode()
    for line in (
        'roomsense_frames_total{source="memory"} 1.0',
        'roomsense_stage_seconds_count{stage="segment"} 2.0',
        'roomsense_errors_total{code="unknown_type"} 1.0',
        "roomsense_budget_misses_total 2.0",
        "roomsense_dropped_frames_total 0.0",
        "roomsense_sessions 1.0",
    ):
        assert line in text.splitlines()
    assert "evil" not in text


def test_a_client_without_the_token_cannot_make_the_server_buffer_much(guarded):
    with connect(guarded.url, proxy=None) as connection, pytest.raises(ConnectionClosed):
        ask(connection, {"type": "hello", "token": TOKEN, "padding": bytes(8 << 20)})
    address = urlsplit(guarded.url)
    with socket.create_connection((address.hostname, address.port)) as raw, pytest.raises(OSError):
        raw.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * (64 << 20))


def test_silent_connections_make_way_for_a_client(guarded):
    address = urlsplit(guarded.url)
    with stream(guarded, token=TOKEN) as (early, _):
        squatters = [socket.create_connection((address.hostname, address.port)) for _ in range(300)]
        try:
            with stream(guarded, token=TOKEN) as (late, _):
                assert ask(late, FLOOR)["type"] == ask(early, FLOOR)["type"] == "labels"
        finally:
            for squatter in squatters:
                squatter.close()


def test_a_refusal_says_why(guarded):
    assert json.loads(http(guarded, "/v1/models")[1])["code"] == "bad_token"
