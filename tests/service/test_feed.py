import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from roomsense.client.connection import Client
from roomsense.client.local_server import local_server
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.service.engine import MOST_VIEWERS
from roomsense.service.subscription import VOXELS_AN_UPDATE
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import generate_room
from viewing import save_hall, site, steady_walk, viewing

TOKEN = "a token for the tests of the feed"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    save_hall(folder, "hall", 300, 250)
    save_hall(folder, "doomed", 10, 10)
    with local_server("--model", "sparse", "--token", TOKEN, "--data-dir", str(folder)) as running:
        yield running


@pytest.fixture
def viewer(guarded):
    with viewing(guarded, TOKEN) as opened:
        yield opened


def fetch(url, **options):
    return build_opener(ProxyHandler({})).open(Request(url, **options), timeout=60)


def test_the_feed_needs_the_token_and_the_pages_own_origin(guarded):
    for token in None, "wrong":
        with viewing(guarded, token) as refused:
            assert refused.greeting["code"] == "bad_token"
            with pytest.raises(ConnectionClosed, match="1008"):
                refused.receive()
    with pytest.raises(InvalidStatus, match="403"), viewing(guarded, TOKEN, origin="http://a.test"):
        pass


def test_viewers_past_the_limit_are_refused_until_one_leaves(guarded):
    with ExitStack() as stack:
        viewers = [stack.enter_context(viewing(guarded, TOKEN)) for _ in range(MOST_VIEWERS + 1)]
        assert [each.greeting.get("code") for each in viewers[-2:]] == [None, "server_full"]
        viewers[0].send("watch", source=7)
        while (message := viewers[0].receive())["type"] == "update":
            pass
        assert message["code"] == "bad_message"
        assert stack.enter_context(viewing(guarded, TOKEN)).greeting["type"] == "ready"


def test_a_y_up_session_far_from_its_origin_arrives_upright_with_its_path(guarded, viewer):
    moved = np.eye(4)
    moved[:3, :3], moved[:3, 3] = TO_Z_UP["y"].T, (500, 20, -300)
    frames = steady_walk(20)
    with Client(guarded.url, token=TOKEN, budget_ms=0) as client:
        viewer.watch_session(client)
        results = []
        for frame in frames:
            camera = replace(frame.camera, pose=moved @ frame.camera.pose)
            results.append(client.label(replace(frame, camera=camera, up="y")))
        viewer.until(lambda: len(viewer.frames) == len(frames) and viewer.objects)
        assert client.ready["session"] not in json.dumps(viewer.sources)
    assert [each["timing"] for each in viewer.frames] == [each.timing for each in results]
    poses = np.array([each["pose"] for each in viewer.frames]).reshape(-1, 3, 4)
    shifts = poses - [frame.camera.pose[:3] for frame in frames]
    np.testing.assert_allclose(shifts[..., :3], 0, atol=1e-6)
    assert np.ptp(shifts, axis=0).max() < 1e-6
    ground = shifts[0, 2, 3]
    assert np.median(viewer.points("floor")[:, 2]) == pytest.approx(ground, abs=0.02)
    table = next(each for each in viewer.objects if each["name"] == "table")
    assert table["center"][2] - table["size"][2] / 2 == pytest.approx(ground, abs=0.1)
    viewer.until(lambda: not any("session" in each for each in viewer.sources))


def test_changes_add_up_to_the_room_with_its_removals(guarded, viewer):
    furnished = generate_room(13)
    bare = replace(
        furnished, **{n: getattr(furnished, n)[:6] for n in ("boxes", "labels", "colors")}
    )
    camera = phone_camera(np.array([0, -1.5, 1.45]), 0, -0.4, (128, 96))
    with Client(guarded.url, token=TOKEN, up="z", budget_ms=0) as client:
        viewer.watch_session(client)
        for count, room in enumerate([furnished] * 3 + [bare] * 10, 1):
            client.label(render(room, camera).frame)
            viewer.until(lambda count=count: len(viewer.frames) == count)
        with viewing(guarded, TOKEN) as late:
            late.watch_session(client)
            late.until(lambda: late.voxels)

        def labels(each):
            return {slot: label for slot, (_, label) in each.voxels.items()}

        viewer.until(lambda: labels(viewer) == labels(late))
        assert any(255 in each["voxels"]["labels"] for each in viewer.updates if "voxels" in each)
        client.reset()
        viewer.until(lambda: not viewer.voxels)


def test_a_saved_room_comes_in_parts_and_each_waits_for_an_ack(guarded, viewer):
    viewer.until(lambda: viewer.sources)
    assert {"id": "room:hall", "room": "hall"} in viewer.sources
    viewer.send("watch", source="room:hall")
    viewer.apply(viewer.receive())
    assert len(viewer.voxels) == VOXELS_AN_UPDATE
    with Client(guarded.url, token=TOKEN, up="z") as client:
        for frame in steady_walk(10):
            client.label(frame)
    with pytest.raises(TimeoutError):
        viewer.receive(0.5)
    viewer.send("ack")
    viewer.until(lambda: len(viewer.voxels) == 300 * 250)
    assert len(viewer.points("floor")) == 300 * 250


def test_a_deleted_room_leaves_the_list_and_cannot_be_watched(guarded, viewer):
    viewer.until(lambda: viewer.sources)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    fetch(site(guarded) + "v1/rooms?room=doomed", method="DELETE", headers=headers)
    viewer.until(lambda: "doomed" not in json.dumps(viewer.sources))
    viewer.send("watch", source="room:doomed")
    assert viewer.receive()["problem"] == "there is no room 'doomed'"


def test_a_quiet_session_with_a_viewer_leaves_the_server_asleep(guarded, viewer):
    with Client(guarded.url, token=TOKEN, up="z") as client:
        viewer.watch_session(client)
        client.label(steady_walk(1)[0])
        viewer.until(lambda: viewer.frames)
        process, wakings = psutil.Process(guarded.pid), []
        while not wakings or wakings[-1] > 3:  # A poll at the updates' pace would make ten.
            assert len(wakings) < 60, wakings
            before = process.num_ctx_switches().voluntary
            try:
                viewer.receive(1)
                viewer.send("ack")
            except TimeoutError:
                wakings.append(process.num_ctx_switches().voluntary - before)


def test_pages_are_open_and_confined(guarded):
    for path in "", "ar", "web/viewer/main.js":
        with fetch(site(guarded) + path) as response:
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    for path in "web/../pages.py", "web/%2e%2e/pages.py", "web/viewer":
        with pytest.raises(HTTPError, match="404"):
            fetch(site(guarded) + path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_at_a_terminal_the_demo_opens_the_viewer_and_stays_until_ctrl_c(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$1" > opened\n')
    browser.chmod(0o755)
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "roomsense", "demo", "--seconds", "0.2"]
    environment = {**os.environ, "BROWSER": str(browser)}
    with (
        subprocess.Popen(
            command, stdin=theirs, stdout=theirs, cwd=tmp_path, env=environment
        ) as demo,
        os.fdopen(ours) as terminal,
    ):
        os.close(theirs)
        try:
            assert any("until Ctrl-C" in line for line in terminal)
            with fetch((tmp_path / "opened").read_text().strip() + "v1/rooms") as response:
                assert json.load(response)["rooms"][0]["voxels"] > 1000
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
