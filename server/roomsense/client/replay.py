"""Play frames to a server as phones would, and note what becomes of each."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from roomsense.client.connection import Client
from roomsense.client.encoded import EncodedFrames as EncodedFrames
from roomsense.client.link import LOST, checked
from roomsense.formats.recordings.session import longest_stretch
from roomsense.support.errors import RoomsenseError
from roomsense.support.packing import Fields

if TYPE_CHECKING:
    from roomsense.formats.labelled_cloud import LabelledCloud

_ANSWER_SECONDS = 60


@dataclass
class Playback:
    """What one client saw."""

    ready: Fields
    seconds: float = 0
    offered: int = 0
    skipped: int = 0
    dropped: int = 0
    lost: int = 0  # with a connection
    refusals: Counter[str] = field(default_factory=Counter)  # a session's bad frames, by message
    reconnects: int = 0
    longest_silence: float = 0  # seconds from one labelled frame to the next
    round_trips_ms: list[float] = field(default_factory=list)
    answers: list[Fields] = field(default_factory=list)  # without their arrays
    labels: dict[int, bytes] = field(default_factory=dict)  # the latest for each place on the tape
    history: list[tuple[int, bytes]] = field(default_factory=list)  # each answer's place and labels

    def cloud(self, tape: EncodedFrames) -> "LabelledCloud":
        from roomsense.pipeline.gather import gather  # It brings Numba.

        stretch = longest_stretch(map(tape.stretch, self.labels)) if self.labels else 0
        frames = (
            (tape.frame(index), np.frombuffer(labels, np.uint8))
            for index, labels in self.labels.items()
            if tape.stretch(index) == stretch
        )
        return gather(frames, [entry["name"] for entry in self.ready["classes"]], tape.up)


def replay(
    tape: EncodedFrames,
    url: str,
    hello: Mapping[str, Any],
    clients: int = 1,
    fps: float | None = None,
    duration: float | None = None,
    keep_labels: bool | Literal["all"] = False,
) -> list[Playback]:
    """`hello` holds the options of `Client`.

    `fps` None is the tape's own pace; 0 sends each frame as soon as the last is answered.
    `keep_labels` True fills the first client's `labels`; "all", every client's, and its `history`.
    """
    stop = threading.Event()
    with ThreadPoolExecutor(clients) as pool, ExitStack() as stack:
        connections = [
            stack.enter_context(Client(url, **hello, up=tape.up)) for _ in range(clients)
        ]
        stack.callback(stop.set)
        period = 1 / fps if fps else float(np.median(np.diff(tape.times) if tape.times[1:] else 0))
        plays = []
        for number, client in enumerate(connections):
            schedule = tape.schedule(number * len(tape.times) // clients, fps)
            schedule = schedule if duration else islice(schedule, len(tape.times))
            keep = keep_labels if number == 0 or keep_labels == "all" else False
            # Without a budget, a session played as it was must give the labels that it gave.
            is_exact = tape.is_session and not (client.ready["budget_ms"] or fps or duration)
            player = _Player(client, tape, keep, is_exact, stop)
            # Real phones are not in step, so the clients' frames are spread over one period.
            delay = number * period / clients
            plays.append(pool.submit(player.play, schedule, fps == 0, duration or np.inf, delay))
        return [play.result() for play in plays]


class _Player:
    def __init__(
        self,
        client: Client,
        tape: EncodedFrames,
        keep: bool | str,
        is_exact: bool,
        stop: threading.Event,
    ) -> None:
        self._client, self._tape, self._stop = client, tape, stop
        self._keep, self._is_exact = keep, is_exact
        self._unanswered: dict[int, tuple[float, int]] = {}
        self._stretch: int | None = None
        self._labelled_at: float | None = None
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
            if self._is_exact:
                self._drain(self._client.window - 1)
            while len(self._unanswered) >= self._client.window and self._take_answer(0):
                pass
            self._offer(index)
            if lockstep:
                self._drain()
        self._drain()
        self._seen.seconds = perf_counter() - started
        self._seen.reconnects = self._client.reconnects
        return self._seen

    def _offer(self, index: int) -> None:
        self._seen.offered += 1
        if len(self._unanswered) >= self._client.window:
            self._seen.skipped += 1
            return
        if self._stretch not in (None, self._tape.stretch(index)):
            self._drain()
            self._client.reset()
        self._stretch = self._tape.stretch(index)
        sent = perf_counter()
        self._unanswered[self._client.send(self._tape.templates[index])] = sent, index

    def _drain(self, most: int = 0) -> None:
        while len(self._unanswered) > most:
            if not self._take_answer(_ANSWER_SECONDS):
                raise RoomsenseError(f"the server gave no answer for {_ANSWER_SECONDS} s")

    def _take_answer(self, timeout: float) -> bool:
        answer = self._client.receive(timeout)
        if answer is None:
            return False
        now = perf_counter()
        # A session holds whatever its client sent. Other tapes have no bad frames to excuse.
        if not (self._tape.is_session and "id" in answer):
            checked(answer)
        sent, index = self._unanswered.pop(answer["id"])
        if answer["type"] == "labels":
            self._note_labels(answer, index, sent, now)
        elif answer["type"] == "error":
            self._seen.refusals[answer["message"]] += 1
        elif answer["reason"] in LOST:
            self._seen.lost += 1
        else:
            self._seen.dropped += 1
        return True

    def _note_labels(self, answer: Fields, index: int, sent: float, now: float) -> None:
        seen = self._seen
        seen.round_trips_ms.append(1000 * (now - sent))
        seen.longest_silence = max(seen.longest_silence, now - (self._labelled_at or now))
        self._labelled_at = now
        labels = answer.pop("labels")
        del answer["confidence"]
        seen.answers.append({**answer, "points": len(labels)})
        if self._keep:
            seen.labels[index] = labels
        if self._keep == "all":
            seen.history.append((index, labels))
