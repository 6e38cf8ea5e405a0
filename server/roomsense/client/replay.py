"""Play frames to a server as phones would, and note what becomes of each."""

import asyncio
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice, starmap
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from tqdm import tqdm

from roomsense.client.async_client import AsyncClient
from roomsense.client.blocking_loop import BlockingLoop
from roomsense.client.encoded import EncodedFrame
from roomsense.client.encoded import EncodedFrames as EncodedFrames
from roomsense.formats.recordings.session import longest_stretch
from roomsense.frames.frame import Frame
from roomsense.frames.motion import KeyFrames
from roomsense.frames.orientation import Orientation
from roomsense.protocol.client_session import is_lost, raise_if_error
from roomsense.protocol.replies import Labels, Ready
from roomsense.support.arrays import Bytes
from roomsense.support.errors import RoomsenseError

if TYPE_CHECKING:
    from roomsense.formats.labelled_cloud import LabelledCloud

_ANSWER_SECONDS, _READING_SECONDS, _USUAL_PERIOD = 60, 0.002, 1 / 30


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
    # For each frame's number: its stretch, and its latest labels, deflated.
    labels: dict[int, tuple[int, bytes]] = field(default_factory=dict)
    history: list[tuple[int, bytes]] = field(
        default_factory=list
    )  # each answer's number and labels

    def cloud(self, frames: EncodedFrames, orientation: Orientation | None = None) -> LabelledCloud:
        from roomsense.pipeline.gather import gather  # It brings Numba.

        stretch = longest_stretch(each for each, _ in self.labels.values()) if self.labels else 0
        count = max(self.labels, default=-1) + 1
        shown = tqdm(islice(frames.in_order(), count), "gathering", count, leave=False, delay=2)

        def labelled() -> Iterator[tuple[Frame, Bytes]]:
            keys = KeyFrames()
            for each in shown:
                if each.number in self.labels and each.stretch == stretch:
                    frame = each.decoded(frames.up)
                    if keys.take(each.time, frame.camera, frame.image is not None):
                        yield (
                            frame,
                            np.frombuffer(zlib.decompress(self.labels[each.number][1]), "u1"),
                        )

        classes = [entry["name"] for entry in self.ready["classes"]]
        return gather(labelled(), classes, orientation or Orientation.level(frames.up))


def replay(
    frames: EncodedFrames,
    url: str,
    hello: Mapping[str, Any],
    clients: int = 1,
    fps: float | None = None,
    duration: float | None = None,
    keep_labels: bool | Literal["all"] = False,
    on_frame: Callable[[], object] = lambda: None,
) -> list[ReplayLog]:
    """`hello` holds the options of `Client`.

    `fps` None is the recorded pace; 0 sends each frame as soon as the last is answered.
    `keep_labels` True fills the first client's `labels`; "all", every client's `history`.
    `on_frame` is called for each frame that the first client offers.
    """
    gaps = np.diff([each.time for each in frames.kept.values()])
    period = 1 / fps if fps else float(np.median(gaps)) if len(gaps) else _USUAL_PERIOD
    starts = [number * len(frames.kept) // clients for number in range(clients)]

    async def play(number: int, client: AsyncClient) -> ReplayLog:
        schedule = frames.schedule(starts[number], fps, is_once=not duration)
        keep = keep_labels if number == 0 or keep_labels == "all" else False
        # Without a budget, a session played as it was must give the labels that it gave.
        is_exact = frames.is_session and not (client.ready["budget_ms"] or fps or duration)
        # Real phones are not in step, so the clients' frames are spread over one period.
        await asyncio.sleep(number * period / clients)
        player = _Player(client, frames, keep, is_exact, on_frame if number == 0 else None)
        return await player.play(schedule, fps == 0, duration or np.inf)

    everyone = [AsyncClient(url, **hello, up=frames.up) for _ in range(clients)]

    async def play_all() -> list[ReplayLog]:
        for client in everyone:
            await client.connect()
        return await asyncio.gather(*starmap(play, enumerate(everyone)))

    async def close_all() -> None:
        await asyncio.gather(*(client.close() for client in everyone))

    with frames.playing(), closing(BlockingLoop(close_all)) as loop:
        return loop.run(play_all())


class _Player:
    def __init__(
        self,
        client: AsyncClient,
        frames: EncodedFrames,
        keep: bool | str,
        is_exact: bool,
        on_frame: Callable[[], object] | None,
    ) -> None:
        self._client, self._frames = client, frames
        self._keep, self._is_exact, self._on_frame = keep, is_exact, on_frame
        self._unanswered: dict[int, tuple[float, EncodedFrame]] = {}
        self._stretch: int | None = None
        self._labelled_at: float | None = None
        self._seen = ReplayLog(client.ready)

    async def play(
        self, schedule: Iterable[tuple[float, EncodedFrame] | None], lockstep: bool, duration: float
    ) -> ReplayLog:
        started, has_begun = perf_counter(), False
        for scheduled in schedule:
            if scheduled is None:
                await self._take_answer(_READING_SECONDS)
                started = started if has_begun else perf_counter()
                continue
            (due, frame), has_begun = scheduled, True
            if max(due, perf_counter() - started) >= duration:
                break
            while (wait := started + due - perf_counter()) > 0:
                await self._take_answer(wait)
            if self._is_exact:
                await self._drain(self._client.window - 1)
            while len(self._unanswered) >= self._client.window and await self._take_answer(0):
                pass
            await self._offer(frame)
            if lockstep:
                await self._drain()
        await self._drain()
        self._seen.seconds = perf_counter() - started
        self._seen.reconnects = self._client.reconnects
        return self._seen

    async def _offer(self, frame: EncodedFrame) -> None:
        self._seen.offered += 1
        if self._on_frame is not None:
            self._on_frame()
        if len(self._unanswered) >= self._client.window:
            self._seen.skipped += 1
            return
        if self._stretch not in (None, frame.stretch):
            await self._drain()
            await self._client.reset()
        self._stretch = frame.stretch
        sent = perf_counter()
        self._unanswered[await self._client.send(frame.template)] = sent, frame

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
        sent, frame = self._unanswered.pop(answer["id"])
        if answer["type"] == "labels":
            self._note_labels(answer, frame, sent, now)
        elif answer["type"] == "error":
            self._seen.refusals[answer["message"]] += 1
        elif is_lost(answer):
            self._seen.lost += 1
        else:
            self._seen.dropped += 1
        return True

    def _note_labels(self, answer: Labels, frame: EncodedFrame, sent: float, now: float) -> None:
        seen = self._seen
        seen.round_trips_ms.append(1000 * (now - sent))
        seen.longest_silence = max(seen.longest_silence, now - (self._labelled_at or now))
        self._labelled_at = now
        labels = answer["labels"]
        seen.answers.append({**answer, "labels": b"", "confidence": b"", "points": len(labels)})
        if self._keep == "all":
            seen.history.append((frame.number, labels))
        elif self._keep:
            seen.labels[frame.number] = frame.stretch, zlib.compress(labels, 1)
