"""Play frames to a server as phones would, and note what becomes of each."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice, starmap
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from roomsense.client.async_client import AsyncClient
from roomsense.client.blocking_loop import BlockingLoop
from roomsense.client.encoded import EncodedFrames as EncodedFrames
from roomsense.formats.recordings.session import longest_stretch
from roomsense.protocol.client_session import is_lost, raise_if_error
from roomsense.protocol.replies import Labels, Ready
from roomsense.support.errors import RoomsenseError

if TYPE_CHECKING:
    from roomsense.formats.labelled_cloud import LabelledCloud

_ANSWER_SECONDS = 60


class AnswerFigures(Labels):
    """An answer whose arrays have been emptied, to save memory."""

    points: int


@dataclass
class ReplayLog:
    """What one client saw."""

    ready: Ready
    seconds: float = 0
    offered: int = 0
    skipped: int = 0
    dropped: int = 0
    lost: int = 0  # with a connection
    refusals: Counter[str] = field(default_factory=Counter)  # a session's bad frames, by message
    reconnects: int = 0
    longest_silence: float = 0  # seconds from one labelled frame to the next
    round_trips_ms: list[float] = field(default_factory=list)
    answers: list[AnswerFigures] = field(default_factory=list)
    labels: dict[int, bytes] = field(default_factory=dict)  # the latest, by the frame's index
    history: list[tuple[int, bytes]] = field(default_factory=list)  # each answer's index and labels

    def cloud(self, frames: EncodedFrames) -> LabelledCloud:
        from roomsense.pipeline.gather import gather  # It brings Numba.

        stretch = longest_stretch(map(frames.stretch, self.labels)) if self.labels else 0
        labelled = (
            (frames.frame(index), np.frombuffer(labels, np.uint8))
            for index, labels in self.labels.items()
            if frames.stretch(index) == stretch
        )
        return gather(labelled, [entry["name"] for entry in self.ready["classes"]], frames.up)


def replay(
    frames: EncodedFrames,
    url: str,
    hello: Mapping[str, Any],
    clients: int = 1,
    fps: float | None = None,
    duration: float | None = None,
    keep_labels: bool | Literal["all"] = False,
) -> list[ReplayLog]:
    """`hello` holds the options of `Client`.

    `fps` None is the recorded pace; 0 sends each frame as soon as the last is answered.
    `keep_labels` True fills the first client's `labels`; "all", every client's, and its `history`.
    """
    period = 1 / fps if fps else float(np.median(np.diff(frames.times) if frames.times[1:] else 0))

    async def play(number: int, client: AsyncClient) -> ReplayLog:
        schedule = frames.schedule(number * len(frames.times) // clients, fps)
        schedule = schedule if duration else islice(schedule, len(frames.times))
        keep = keep_labels if number == 0 or keep_labels == "all" else False
        # Without a budget, a session played as it was must give the labels that it gave.
        is_exact = frames.is_session and not (client.ready["budget_ms"] or fps or duration)
        # Real phones are not in step, so the clients' frames are spread over one period.
        await asyncio.sleep(number * period / clients)
        player = _Player(client, frames, keep, is_exact)
        return await player.play(schedule, fps == 0, duration or np.inf)

    everyone = [AsyncClient(url, **hello, up=frames.up) for _ in range(clients)]

    async def play_all() -> list[ReplayLog]:
        for client in everyone:
            await client.connect()
        return await asyncio.gather(*starmap(play, enumerate(everyone)))

    async def close_all() -> None:
        await asyncio.gather(*(client.close() for client in everyone))

    with closing(BlockingLoop(close_all)) as loop:
        return loop.run(play_all())


class _Player:
    def __init__(
        self, client: AsyncClient, frames: EncodedFrames, keep: bool | str, is_exact: bool
    ) -> None:
        self._client, self._frames = client, frames
        self._keep, self._is_exact = keep, is_exact
        self._unanswered: dict[int, tuple[float, int]] = {}
        self._stretch: int | None = None
        self._labelled_at: float | None = None
        self._seen = ReplayLog(client.ready)

    async def play(
        self, schedule: Iterable[tuple[float, int]], lockstep: bool, duration: float
    ) -> ReplayLog:
        started = perf_counter()
        for due, index in schedule:
            if max(due, perf_counter() - started) >= duration:
                break
            while (wait := started + due - perf_counter()) > 0:
                await self._take_answer(wait)
            if self._is_exact:
                await self._drain(self._client.window - 1)
            while len(self._unanswered) >= self._client.window and await self._take_answer(0):
                pass
            await self._offer(index)
            if lockstep:
                await self._drain()
        await self._drain()
        self._seen.seconds = perf_counter() - started
        self._seen.reconnects = self._client.reconnects
        return self._seen

    async def _offer(self, index: int) -> None:
        self._seen.offered += 1
        if len(self._unanswered) >= self._client.window:
            self._seen.skipped += 1
            return
        if self._stretch not in (None, self._frames.stretch(index)):
            await self._drain()
            await self._client.reset()
        self._stretch = self._frames.stretch(index)
        sent = perf_counter()
        self._unanswered[await self._client.send(self._frames.templates[index])] = sent, index

    async def _drain(self, most: int = 0) -> None:
        while len(self._unanswered) > most:
            if not await self._take_answer(_ANSWER_SECONDS):
                raise RoomsenseError(f"the server gave no answer for {_ANSWER_SECONDS} s")

    async def _take_answer(self, timeout: float) -> bool:
        answer = await self._client.receive(timeout)
        if answer is None:
            return False
        now = perf_counter()
        # A recorded session holds whatever its client sent, so only there are bad frames excused.
        if not (self._frames.is_session and "id" in answer):
            raise_if_error(answer)
        sent, index = self._unanswered.pop(answer["id"])
        if answer["type"] == "labels":
            self._note_labels(answer, index, sent, now)
        elif answer["type"] == "error":
            self._seen.refusals[answer["message"]] += 1
        elif is_lost(answer):
            self._seen.lost += 1
        else:
            self._seen.dropped += 1
        return True

    def _note_labels(self, answer: Labels, index: int, sent: float, now: float) -> None:
        seen = self._seen
        seen.round_trips_ms.append(1000 * (now - sent))
        seen.longest_silence = max(seen.longest_silence, now - (self._labelled_at or now))
        self._labelled_at = now
        labels = answer["labels"]
        seen.answers.append({**answer, "labels": b"", "confidence": b"", "points": len(labels)})
        if self._keep:
            seen.labels[index] = labels
        if self._keep == "all":
            seen.history.append((index, labels))
