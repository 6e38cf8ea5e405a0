"""Play frames to a server as phones would, and note what becomes of each."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count, islice
from time import perf_counter
from typing import Any

import numpy as np

from roomsense.client.connection import Client, checked
from roomsense.errors import InputError, RoomsenseError
from roomsense.formats.recording import TimedFrame
from roomsense.frame import Frame
from roomsense.labelled_cloud import LabelledCloud, gather
from roomsense.service import protocol
from roomsense.service.protocol import Message

_ANSWER_SECONDS = 60


@dataclass(frozen=True)
class Tape:
    """Frames encoded beforehand, so that playing them costs the clients little."""

    times: list[float]
    templates: list[bytes]
    up: str

    @classmethod
    def encode(cls, frames: Iterable[TimedFrame]) -> "Tape":
        encoded = [(time, protocol.frame_template(frame), frame.up) for time, frame in frames]
        if not encoded:
            raise InputError("there are no frames to play")
        times, templates, ups = zip(*encoded, strict=True)
        return cls(list(times), list(templates), ups[0])

    def frame(self, index: int) -> Frame:
        message = protocol.unpack(protocol.with_id(self.templates[index], 0))
        return protocol.read_frame(message, self.up)

    def schedule(self, start: int, fps: float | None) -> Iterator[tuple[float, int]]:
        """When each frame is due. It turns round at the ends, so that the camera never jumps."""
        last, due, previous = len(self.times) - 1, 0.0, start
        for step in count(start):
            index = last - abs(last - step % (2 * last)) if last else 0
            if step > start and fps != 0:
                due += 1 / fps if fps else abs(self.times[index] - self.times[previous]) or 1 / 30
            yield due, index
            previous = index


@dataclass
class Playback:
    """What one client saw."""

    ready: Message
    seconds: float = 0
    offered: int = 0
    skipped: int = 0
    dropped: int = 0
    round_trips_ms: list[float] = field(default_factory=list)
    answers: list[Message] = field(default_factory=list)  # without their arrays
    labels: dict[int, bytes] = field(default_factory=dict)  # by place on the tape, if asked for

    def cloud(self, tape: Tape) -> LabelledCloud:
        frames = ((tape.frame(i), np.frombuffer(data, np.uint8)) for i, data in self.labels.items())
        return gather(frames, [entry["name"] for entry in self.ready["classes"]], tape.up)


def replay(
    tape: Tape,
    url: str,
    hello: Mapping[str, Any],
    clients: int = 1,
    fps: float | None = None,
    duration: float | None = None,
    keep_labels: bool = False,
) -> list[Playback]:
    """`fps` None is the tape's own pace; 0 sends each frame as soon as the last is answered."""
    stop = threading.Event()
    with ExitStack() as stack:
        connections = [
            stack.enter_context(Client(url, **hello, up=tape.up)) for _ in range(clients)
        ]
        pool = stack.enter_context(ThreadPoolExecutor(clients))
        stack.callback(stop.set)
        period = 1 / fps if fps else float(np.median(np.diff(tape.times) if tape.times[1:] else 0))
        plays = []
        for number, client in enumerate(connections):
            schedule = tape.schedule(number * len(tape.times) // clients, fps)
            schedule = schedule if duration else islice(schedule, len(tape.times))
            player = _Player(client, tape, keep_labels and number == 0, stop)
            # Real phones are not in step, so the clients' frames are spread over one period.
            delay = number * period / clients
            plays.append(pool.submit(player.play, schedule, fps == 0, duration or np.inf, delay))
        return [play.result() for play in plays]


class _Player:
    def __init__(
        self, client: Client, tape: Tape, keep_labels: bool, stop: threading.Event
    ) -> None:
        self._client, self._tape, self._keep_labels, self._stop = client, tape, keep_labels, stop
        self._unanswered: dict[int, tuple[float, int]] = {}
        self._seen = Playback(client.ready)

    def play(
        self, schedule: Iterable[tuple[float, int]], lockstep: bool, duration: float, delay: float
    ) -> Playback:
        self._stop.wait(delay)
        started = perf_counter()
        for due, index in schedule:
            if max(due, perf_counter() - started) >= duration:
                break
            while (wait := started + due - perf_counter()) > 0 and not self._stop.is_set():
                self._take_answer(min(wait, 0.5))
            if self._stop.is_set():
                break
            while len(self._unanswered) >= self._client.window and self._take_answer(0):
                pass
            self._offer(index)
            if lockstep:
                self._drain()
        self._drain()
        self._seen.seconds = perf_counter() - started
        return self._seen

    def _offer(self, index: int) -> None:
        self._seen.offered += 1
        if len(self._unanswered) >= self._client.window:
            self._seen.skipped += 1
            return
        sent = perf_counter()
        self._unanswered[self._client.send(self._tape.templates[index])] = sent, index

    def _drain(self) -> None:
        while self._unanswered:
            if not self._take_answer(_ANSWER_SECONDS):
                raise RoomsenseError(f"the server gave no answer for {_ANSWER_SECONDS} s")

    def _take_answer(self, timeout: float) -> bool:
        answer = self._client.receive(timeout)
        if answer is None:
            return False
        sent, index = self._unanswered.pop(checked(answer)["id"])
        if answer["type"] == "dropped":
            self._seen.dropped += 1
            return True
        self._seen.round_trips_ms.append(1000 * (perf_counter() - sent))
        labels = answer.pop("labels")
        del answer["confidence"]
        self._seen.answers.append({**answer, "points": len(labels)})
        if self._keep_labels:
            self._seen.labels[index] = labels
        return True
