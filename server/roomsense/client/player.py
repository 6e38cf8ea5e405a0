"""One client of a replay. It offers each frame when that is due, as a phone would."""

import zlib
from collections.abc import Callable, Iterable
from time import perf_counter

from roomsense.client.async_client import AsyncClient
from roomsense.client.encoded import EncodedFrame, EncodedFrames
from roomsense.client.replay_log import ReplayLog
from roomsense.protocol.client_session import is_lost, raise_if_error
from roomsense.protocol.replies import Labels
from roomsense.support.errors import RoomsenseError

_ANSWER_SECONDS, _READING_SECONDS = 60, 0.002


class Player:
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
        self._seen = ReplayLog(client.ready, traffic=client.traffic)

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
            while not self._may_send() and await self._take_answer(0):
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
        if not self._may_send():
            self._seen.skipped += 1
            return
        if self._stretch not in (None, frame.stretch):
            await self._drain()
            await self._client.reset()
        self._stretch = frame.stretch
        sent, template = perf_counter(), frame.template
        if frame.has_image and self._client.wants_image:
            self._client.note_image()
        elif frame.has_image:
            template = frame.without_image()
        self._unanswered[await self._client.send(template)] = sent, frame

    def _may_send(self) -> bool:
        return self._is_exact or self._client.wants_frame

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
