"""Long recordings, which are read while they play."""

from itertools import islice

import pytest

from roomsense.client import streamed
from roomsense.client.encoded import EncodedFrame, EncodedFrames
from roomsense.client.replay import replay
from roomsense.client.streamed import StreamedFrames
from roomsense.support.errors import InputError


def numbered(count, read):
    for number in range(count):
        read.append(number)
        yield EncodedFrame(number, number / 10, bytes(100))


def played(frames, count=None, is_once=False):
    with frames.playing():
        ready = filter(None, frames.schedule(0, None, is_once))
        return [frame.number for _, frame in islice(ready, count)]


def test_only_a_little_more_is_read_than_is_played():
    read = []
    assert played(StreamedFrames(lambda: numbered(10**9, read), "y", False), 200) == [*range(200)]
    assert len(read) < 270


def test_memory_is_bounded_and_the_last_frames_go_to_and_fro(monkeypatch):
    monkeypatch.setattr(streamed, "_KEPT_BYTES", 100 * 100)
    frames = StreamedFrames(lambda: numbered(500, []), "y", False)
    assert played(frames, 610) == [*range(500), *range(498, 399, -1), *range(401, 412)]


@pytest.mark.parametrize("count", [1, 2, 300])
def test_one_pass_plays_each_frame_once(count):
    assert played(StreamedFrames(lambda: numbered(count, []), "y", False), is_once=True) == [
        *range(count)
    ]


def test_a_failure_to_read_reaches_the_player():
    def failing():
        yield from numbered(3, [])
        raise InputError("the disk has gone")

    with pytest.raises(InputError, match="the disk has gone"):
        played(StreamedFrames(failing, "y", False))


def test_streamed_frames_get_the_labels_of_those_encoded_beforehand(server, views):
    whole = EncodedFrames.encode((i, view.frame) for i, view in enumerate(views))
    clouds = []
    for frames in whole, StreamedFrames(whole.in_order, "z", False):
        logs = replay(frames, server.url, {"budget_ms": 0}, clients=2, fps=0, keep_labels=True)
        assert [len(log.answers) for log in logs] == [len(views)] * 2
        clouds.append(logs[0].cloud(frames))
    assert clouds[0].labels.tolist() == clouds[1].labels.tolist()
