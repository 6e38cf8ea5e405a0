import json
import shutil
import subprocess
import time
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from helpers import run_cli
from relay import relay
from roomsense import Client, RoomsenseError
from roomsense.client.encoded import EncodedFrames, encoded_recording
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.client.replay_log import ReplayLog
from roomsense.client.report import format_report, summarise
from roomsense.formats.recordings import open_recording
from roomsense.formats.scans import read_scan
from roomsense.protocol.pairing import Pairing
from roomsense.service.credentials import certificate


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """A server with TLS and a token, on loopback."""
    folder = tmp_path_factory.mktemp("box")
    made = certificate(None, None, folder)
    options = {"model": "sparse", "token": "sesame", "cert": made.cert, "key": made.key}
    options |= {"record": folder / "sessions", "data-dir": folder / "data"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROOMSENSE_CONFIG", str(folder / "absent.toml"))
        with local_server(*(f"--{name}={value}" for name, value in options.items())) as running:
            link = Pairing("127.0.0.1", urlsplit(running.url).port, "sesame", made.sha256)
            yield SimpleNamespace(folder=folder, cert=made.cert, pairing=link, link=link.link)


def test_curl_trusts_the_certificate_as_its_own_authority(box):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    url = f"https://127.0.0.1:{box.pairing.port}/readyz"
    command = ["curl", "--silent", "--fail", "--noproxy", "*", url]
    assert subprocess.run([*command, "--cacert", box.cert], capture_output=True).returncode == 0
    assert subprocess.run(command, capture_output=True).returncode == 60


def test_a_client_gets_its_memory_back_after_a_cut_in_mid_frame(box, views):
    with relay(box.link) as cable, Client(cable.url, up="z", budget_ms=0) as client:
        session, before = client.ready["session"], [client.label(view.frame) for view in views]
        cable.bytes_until_cut, cable.refusals = 20_000, 2
        assert client.label(views[0].frame).epoch == before[0].epoch
        assert (client.reconnects, client.ready["resumed"]) == (1, True)
        assert client.ready["session"] == session
        assert "floor" in {surface["kind"] for surface in client.scene()["surfaces"]}
        client.reset()
        cable.cut()
        assert client.scene()["surfaces"] == []
        assert client.label(views[0].frame).epoch != before[0].epoch


def test_replay_survives_a_cut_and_accounts_for_every_frame(box, views):
    frames = EncodedFrames.encode((i, view.frame) for i, view in enumerate(views))
    with relay(box.link) as cable:
        cable.bytes_until_cut = 2.5 * len(frames.kept[0].template)
        report = summarise(replay(frames, cable.url, {}, fps=0))
    assert (report["answered"], report["lost_with_connection"], report["reconnects"]) == (5, 1, 1)
    assert "losing 1 frames" in format_report(report)


def test_replay_keeps_every_clients_labels_in_order(box, views):
    frames = EncodedFrames.encode((i, view.frame) for i, view in enumerate(views))
    hello = {"fuse": False, "budget_ms": 0}
    first, second = replay(frames, box.link, hello, clients=2, fps=0, keep_labels="all")
    assert [place for place, _ in first.history] == [0, 1, 2, 3, 4, 5]
    assert [place for place, _ in second.history] == [3, 4, 5, 4, 3, 2]
    assert all(labels == dict(first.history)[place] for place, labels in second.history)


def test_the_share_from_memory_and_the_keyframe_rate():
    rows = [("sparse", 10, 0), ("memory", 0, 2), ("memory", 0, 3), ("memory", 0, 1)]
    common = {"timing": {"total": 1}, "over_budget": False, "points": 100}
    answers = [{"source": s, "kept": kept, "keyframes": n, **common} for s, kept, n in rows]
    log = ReplayLog({"budget_ms": 33}, 2, 5, 1, round_trips_ms=[1] * 4, answers=answers)
    log.traffic.sent, log.traffic.received = 4000, 400
    report = summarise([log])
    assert (report["bytes_up_a_frame"], report["bytes_down_a_frame"]) == (1000, 100)
    assert (report["memory_share"], report["keyframes_per_second"]) == (0.75, [2])
    assert report["kept_median"] == 10


@pytest.mark.parametrize("fuse", [True, False])
def test_a_recorded_session_replays_to_the_same_labels(box, views, fuse):
    with Client(box.link, up="z", labels="arkit", budget_ms=0, fuse=fuse) as client:
        live = [client.label(view.frame).labels.tobytes() for view in views]
        client.reset()
        live += [client.label(view.frame).labels.tobytes() for view in views[::-2]]
        (path,) = (box.folder / "sessions").glob(f"*{client.ready['session'][:8]}*")
    for _ in range(600):  # The disk is not waited for.
        if len(frames := list(encoded_recording(recording := open_recording(path)))) == len(live):
            break
        time.sleep(0.05)
    assert b"sesame" not in path.read_bytes()
    hurried = EncodedFrames((each._replace(time=each.time / 1000) for each in frames), "z", True)
    (play,) = replay(hurried, box.link, recording.hello, keep_labels="all")
    assert play.history == list(enumerate(live))


def test_rooms_are_listed_exported_and_deleted(box, views, tmp_path, capsys):
    name, remote, local = "den & ../é", ["--url", box.link], ["--data-dir", box.folder / "data"]
    with Client(box.link, room=name, space="\x1b[2J", up="z", budget_ms=0) as client:
        client.label(views[0].frame)
        (entry,) = json.loads(run_cli(capsys, "rooms", "list", "--json", *remote))
        assert (entry["name"], entry["clients"]) == (name, 1)
        run_cli(capsys, "rooms", "export", name, "-o", tmp_path / "live.ply", *remote)
        assert len(read_scan(tmp_path / "live.ply").points) == entry["voxels"] > 1000
    while json.loads(run_cli(capsys, "rooms", "list", "--json", *remote))[0]["clients"]:
        time.sleep(0.05)
    for place in remote, local:
        table = run_cli(capsys, "rooms", "list", *place)
        assert name in table and "\x1b" not in table
        output = tmp_path / "saved.json"
        run_cli(capsys, "rooms", "export", name, "-o", output, "--labels", "arkit", *place)
        assert json.loads(output.read_text())["voxels"] == entry["voxels"]
        with pytest.raises(SystemExit, match="no room 'other'"):
            run_cli(capsys, "rooms", "export", "other", "-o", output, *place)
    copy = ["--data-dir", shutil.copytree(box.folder / "data", tmp_path / "copy")]
    for place in remote, copy:
        run_cli(capsys, "rooms", "delete", name, *place)
        assert run_cli(capsys, "rooms", "list", *place) == "No rooms.\n"


def test_the_commands_refuse_another_certificate_and_name_other_faults(box, tmp_path, capsys):
    impostor = replace(box.pairing, sha256="0" * 64).link
    with pytest.raises(RoomsenseError, match="another certificate"):
        Client(impostor)
    for arguments, cause in [
        (["--url", impostor], "another certificate"),
        (["--url", box.link, "--token", "wrong"], "token is missing or wrong"),
        (["--url", f"ws://127.0.0.1:{box.pairing.port}"], "connection to .* failed"),
        (["--data-dir", tmp_path / "absent"], "No such file"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            run_cli(capsys, "rooms", "list", *arguments)
