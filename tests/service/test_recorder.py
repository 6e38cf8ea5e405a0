import json
import struct
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import msgpack
import numpy as np
import pytest

from helpers import run_cli
from roomsense import InputError
from roomsense.formats.recordings import is_recording, open_recording, session_file
from roomsense.formats.scans import read_scan
from roomsense.frames.packed import frame_template, with_id
from roomsense.service import recorder
from roomsense.service.recorder import Recorder
from roomsense.support.pools import POOLS, Work
from scripted import scripted

FORMAT_1 = Path(__file__).with_name("format-1.rsrec")
RESET = msgpack.packb({"type": "reset"})


def point(height, **fields):
    message = {"id": 5, "type": "frame", "points": struct.pack("<3f", 0, 0, height), **fields}
    return msgpack.packb(message, use_single_float=True)


def finished(recording):
    recording.close()
    POOLS.submit(Work.RECORDINGS, lambda: None).result()
    return recording.path


def record(folder, messages, **hello):
    recording = Recorder(folder, "session", hello)
    for message in messages:
        recording.write(message)
    return finished(recording)


def messages_in(path):
    return [frame.message for frame in open_recording(path).sent()]


def test_format_1_stays_readable():
    recording = open_recording(FORMAT_1)
    assert (recording.up, recording.hello) == ("z", {"labels": "arkit", "budget_ms": 0})
    assert list(recording.sent()) == [(0, 0, point(1)), (0.25, 0, point(2)), (0.75, 1, point(3))]
    assert [(time, f.points[0, 2]) for time, f in recording.frames(True)] == [(0, 1), (0.25, 2)]


def test_a_file_is_as_documented_and_holds_no_secret(tmp_path):
    secrets = {"token": "sesame", "resume": "sesame", "nested": {"token": "sesame"}}
    path = record(tmp_path / "new", [point(1), RESET], up="z", **secrets)
    data, entries = path.read_bytes(), []
    assert b"sesame" not in data
    assert path.stat().st_mode & 0o777 == 0o600
    assert data[:22] == b"roomsense session\n\2\0\0\0"
    data = data[22:]
    while data:
        end = 12 + struct.unpack_from("<dI", data)[1]
        assert struct.unpack_from("<I", data, end)[0] == zlib.crc32(data[:end])
        entries.append(data[12:end])
        data = data[end + 4 :]
    assert entries == [msgpack.packb({"up": "z"}), point(1), RESET]
    assert is_recording(path.rename(tmp_path / "renamed"))


def test_each_session_with_messages_gets_a_file_of_its_own(tmp_path):
    paths = [record(tmp_path, messages) for messages in ([point(1)], [point(2)], [])]
    assert set(tmp_path.iterdir()) == set(paths[:2])
    assert Recorder(tmp_path, "../../x", {}).path.parent == tmp_path
    with pytest.raises(InputError, match=r"one of its \.rsrec files"):
        open_recording(tmp_path)


@pytest.mark.parametrize("rest", [b"", bytes(100), b"\xff" * 100])
def test_a_file_cut_anywhere_plays_up_to_the_cut(tmp_path, rest):
    messages = [point(height) for height in range(3)]
    whole = record(tmp_path, messages).read_bytes()
    ends = [whole.index(message) + len(message) + 4 for message in messages]
    for cut in range(len(whole) + 1):
        (path := tmp_path / "cut.rsrec").write_bytes(damaged := whole[:cut] + rest)
        if count := sum(damaged[:end] == whole[:end] for end in ends):
            assert messages_in(path) == messages[:count]
        else:
            with pytest.raises(InputError, match=r"cut\.rsrec: it (is|ends|has) "):
                open_recording(path)


def test_a_newer_format_is_named(tmp_path):
    (path := tmp_path / "new.rsrec").write_bytes(FORMAT_1.read_bytes().replace(b"\n\1", b"\n\3", 1))
    with pytest.raises(InputError, match="format 3"):
        open_recording(path)


def test_a_slow_disk_ends_the_recording_without_a_gap(tmp_path, monkeypatch, caplog):
    recording, is_free, entry = Recorder(tmp_path, "s", {}), threading.Event(), session_file.entry
    monkeypatch.setattr(recorder, "_MAX_WAITING_BYTES", 3000)
    monkeypatch.setattr(session_file, "entry", lambda *parts: is_free.wait(60) and entry(*parts))
    for height in range(100):
        recording.write(point(height))
    is_free.set()
    recording.write(point(-1))
    saved = messages_in(finished(recording))
    assert 0 < len(saved) < 20
    assert saved == [point(height) for height in range(len(saved))]
    assert [line.endswith("too slow") for line in caplog.messages] == [True]


def test_a_full_disk_leaves_a_playable_file_and_one_line(tmp_path):
    program = f"""
import pathlib, resource
from roomsense.service.recorder import Recorder
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
recording = Recorder(pathlib.Path({str(tmp_path)!r}), "s", {{}})
for _ in range(100):
    recording.write({point(1)!r})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr.count(b"\n")) == (0, 1)
    assert b"stops here: File too large" in done.stderr
    (path,) = tmp_path.iterdir()
    assert messages_in(path) == [point(1)] * ((1000 - 39) // (len(point(1)) + 16))


def test_replay_sends_the_options_bytes_and_resets_but_not_the_room(tmp_path, capsys):
    sent = [point(1, time=0.1, mine=[1]), RESET, b"junk", point(2, image=b"x")]
    path = record(tmp_path, sent, up="z", labels="arkit", fuse=False, cell=0.1, room="den")
    with scripted() as server:
        run_cli(capsys, "replay", path, "--url", server.url, "--fps", 0)
        first, reset, last = server.messages
        assert first == b"\x85" + sent[0][5:] + b"\xa2id\0"
        assert (msgpack.unpackb(reset)["type"], msgpack.unpackb(last)["image"]) == ("reset", b"x")
        recorded = {"up": "z", "labels": "arkit", "fuse": False, "cell": 0.1}
        assert server.hellos[-1].items() >= recorded.items()
        assert set(server.paths) == {"/v1/stream"}
        options = ["--fuse", "--ratio", 0.5, "--room", "lab", "--space", "s", "--no-images"]
        run_cli(capsys, "replay", path, "--url", server.url, "--fps", 0, *options)
    assert server.hellos[-1].items() >= {"fuse": True, "ratio": 0.5, "space": "s"}.items()
    assert "cell" not in server.hellos[-1]
    assert "image" not in msgpack.unpackb(server.messages[-1])
    assert server.paths[-1] == "/v1/stream?room=lab"


def test_replay_keeps_the_recorded_pace(capsys):
    with scripted() as server:
        report = json.loads(run_cli(capsys, "replay", FORMAT_1, "--url", server.url, "--json"))
    assert report["seconds"] >= 0.75


def test_bad_frames_stop_neither_replay_nor_segment(tmp_path, capsys, server, views):
    good = [with_id(frame_template(view.frame), 1) for view in views[:3]]
    fields = msgpack.unpackb(good[0])
    faults = [{"depth": b"short"}, {"image": b"no JPEG"}, {"id": "one"}]
    bad = [msgpack.packb(fields | fault) for fault in faults]
    path = record(tmp_path, [*bad, *good], up="z", budget_ms=0)
    played, labelled = tmp_path / "played.ply", tmp_path / "labelled.ply"
    report = json.loads(
        run_cli(capsys, "replay", path, "--url", server.url, "--json", "-o", played)
    )
    assert (report["answered"], report["refused_by_server"]) == (3, 2)
    run_cli(capsys, "segment", path, "--model", "sparse", "-o", labelled)
    assert np.allclose(read_scan(played).points, read_scan(labelled).points, atol=0.021)
    with pytest.raises(SystemExit, match="would replace the recording"):
        run_cli(capsys, "replay", path, "-o", path)
