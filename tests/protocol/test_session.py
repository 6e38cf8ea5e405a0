"""A session's rules, without sockets."""

from collections import Counter

import msgpack
import numpy as np
import pytest

from roomsense.protocol.requests import FrameRequest, ResetRequest, SceneRequest, read_request
from roomsense.protocol.resume import MOST_BRIEF, EndedSessions, Terms
from roomsense.protocol.session import MOST_OTHER_REQUESTS, RequestQueue

HALL = Terms("y", ("floor",), "anchor", "hall", "first")


def frame(number):
    return FrameRequest(number, {})


def test_a_frame_past_the_window_pushes_out_the_oldest_that_waits():
    queue = RequestQueue(window=2)
    assert queue.add(frame(1)) is None
    running = queue.start_next()
    assert queue.add(frame(2)) is None
    assert queue.add(frame(3)) == {"type": "dropped", "id": 2, "reason": "superseded"}
    assert queue.start_next() is None
    queue.finish(running)
    assert queue.start_next().id == 3


def test_a_scene_waits_for_earlier_frames_and_later_ones_do_not_wait_for_it():
    queue, requests = RequestQueue(), [frame(1), SceneRequest(), frame(2)]
    for request in requests:
        queue.add(request)
    assert (queue.start_next(), queue.start_next()) == (requests[0], None)
    queue.finish(requests[0])
    assert [queue.start_next(), queue.start_next()] == requests[1:]


def test_reading_pauses_while_too_many_requests_are_unanswered():
    queue = RequestQueue()
    for _ in range(MOST_OTHER_REQUESTS):
        assert queue.may_read
        queue.add(ResetRequest())
    assert not queue.may_read
    queue.finish(queue.start_next())
    assert queue.may_read


def test_a_stop_finishes_what_is_in_hand_and_drops_the_rest():
    queue = RequestQueue()
    queue.add(frame(1))
    queue.stop()
    assert queue.add(frame(2)) == {"type": "dropped", "id": 2, "reason": "stopping"}
    running = queue.start_next()
    assert (running.id, queue.has_stopped) == (1, False)
    queue.finish(running)
    assert queue.has_stopped


@pytest.mark.parametrize(
    ("message", "code", "number"),
    [({"type": "dance", "id": 4}, "unknown_type", 4), ({"type": "dance"}, "unknown_type", None),
     ({"type": "frame", "id": "x"}, "bad_frame", None), ([1], "bad_message", None)],
)  # fmt: skip
def test_a_bad_request_is_answered_at_once_with_its_id(message, code, number):
    error = RequestQueue().add(read_request(msgpack.packb(message)))
    assert (error["code"], error.get("id")) == (code, number)


@pytest.mark.parametrize("seed", range(30))
def test_in_any_order_of_events_each_request_is_answered_once_and_in_turn(seed):
    rng, window = np.random.default_rng(seed), seed % 3 + 2
    queue, sent, started, at_work, answers = RequestQueue(window), {}, [], [], Counter()

    def unanswered_frames():
        return sum(isinstance(r, FrameRequest) and not answers[r.id] for r in sent.values())

    for step in range(600):
        if step < 300 and queue.may_read and rng.random() < 0.5:
            sent[step] = rng.choice([frame, SceneRequest, ResetRequest], p=[0.8, 0.1, 0.1])(step)
            is_within_window = unanswered_frames() <= window
            dropped = queue.add(sent[step])
            assert (dropped is None) == is_within_window
            if dropped:
                assert dropped["id"] not in (step, *started)
                answers[dropped["id"]] += 1
        elif (request := queue.start_next()) is not None:
            assert all(isinstance(other, SceneRequest) for other in at_work)
            started.append(request.id)
            at_work.append(request)
        elif at_work:
            queue.finish(request := at_work.pop(rng.integers(len(at_work))))
            answers[request.id] += 1
    assert answers == dict.fromkeys(sent, 1)
    assert started == sorted(started)


@pytest.mark.parametrize(
    ("before", "now", "is_resumed"),
    [({}, {}, True), ({}, {"up": "z"}, False), ({}, {"classes": ("wall",)}, False),
     ({}, {"space": "other"}, False), ({}, {"room": None, "room_identity": None}, False),
     ({}, {"room_identity": "second"}, False),
     ({"room_identity": None}, {"room_identity": "second"}, True),
     ({"has_left_room": True}, {"space": None, "room": None}, True),
     ({"has_left_room": True}, {"up": "z"}, False)],
)  # fmt: skip
def test_a_session_resumes_only_where_its_memory_still_holds(before, now, is_resumed):
    ended = EndedSessions(4)
    ended.keep("a", "memory", Terms(**vars(HALL) | before), is_brief=False, now=0)
    assert ended.take("a", Terms(**vars(HALL) | now), now=1) == ("memory" if is_resumed else None)
    assert ended.take("a", HALL, now=1) is None


def test_ended_sessions_expire_and_brief_ones_push_out_only_each_other():
    ended = EndedSessions(32)
    for name, now in ("early", 0), ("late", 10):
        ended.keep(name, name, HALL, is_brief=False, now=now)
    for number in range(100):
        ended.keep(str(number), number, HALL, is_brief=True, now=10)
    assert list(ended.states.values()) == ["early", "late", *range(100 - MOST_BRIEF, 100)]
    assert [ended.take(name, HALL, now=31) for name in ("early", "late")] == [None, "late"]
