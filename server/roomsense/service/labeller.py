"""From a client's request to its answer, on the threads of a pool."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import cast

from roomsense.frames.packed import read_frame
from roomsense.pipeline.room_view import RoomView
from roomsense.protocol.answers import Answers
from roomsense.protocol.replies import (
    AnchorReply,
    Error,
    Labels,
    MeshReply,
    OtherReply,
    ResetReply,
    SceneReply,
    error_reply,
)
from roomsense.protocol.requests import (
    AnchorRequest,
    FrameRequest,
    MeshRequest,
    Request,
    ResetRequest,
    SceneRequest,
    SlowRequest,
)
from roomsense.service.memory_limit import MemoryLimit
from roomsense.service.scenes import Scenes
from roomsense.service.sessions import RecentFrame, Session
from roomsense.service.waiting import in_pool
from roomsense.support.errors import InputError, ModelError
from roomsense.support.pools import POOLS, Work
from roomsense.support.threads import expect_competition

_SLOW_MS, _SLOW_BYTES = 70, 1_500_000
_TOGETHER_SECONDS = 0.08

log = logging.getLogger("roomsense")


class FrameThreads:
    """Frames start in order of arrival, and a session has one at a time, so sessions take turns."""

    def __init__(self) -> None:
        self._last: tuple[str, float] = "", 0

    def start[Value](self, session: str, is_slow: bool, job: Callable[[], Value]) -> Future[Value]:
        """Slow frames have threads of their own, or a few would hold up all the quick ones."""
        (other, then), now = self._last, time.monotonic()
        self._last = session, now
        if other != session and now - then < _TOGETHER_SECONDS:
            expect_competition(_TOGETHER_SECONDS)
        return POOLS.submit(Work.SLOW_FRAMES if is_slow else Work.FRAMES, job)


class Labeller:
    """For one connection. Whatever goes wrong becomes the request's answer."""

    def __init__(
        self, session: Session, threads: FrameThreads, scenes: Scenes, memory: MemoryLimit
    ) -> None:
        self._session, self._threads, self._scenes, self._memory = session, threads, scenes, memory
        self.answers = Answers(session.hello)
        self._last_work_ms, self._has_failed = 0.0, False

    def label(
        self, request: FrameRequest
    ) -> asyncio.Future[tuple[Labels | Error, RecentFrame | None]]:
        session = self._session
        is_hurried = 0 < session.hello.budget_ms <= _SLOW_MS
        is_slow = not is_hurried or request.size > _SLOW_BYTES or self._last_work_ms > _SLOW_MS
        session.last_frame = self._threads.start(session.id, is_slow, lambda: self._label(request))
        return asyncio.wrap_future(session.last_frame)

    async def view(self, request: SlowRequest) -> RoomView | Error:
        """The session's room after its frames so far."""
        return await self._in_turn(request, self._session.pipeline.memory.view)

    async def change(self, request: AnchorRequest | ResetRequest) -> OtherReply:
        return await self._in_turn(request, partial(self._change, request))

    async def describe(self, request: SlowRequest, view: RoomView) -> OtherReply:
        work = Work.CLIENT_SCENES if isinstance(request, SceneRequest) else Work.CLIENT_MESHES
        return await in_pool(work, self._guarded, request, partial(self._describe, request, view))

    def _in_turn[Value](
        self, request: Request, job: Callable[[], Value]
    ) -> asyncio.Future[Value | Error]:
        """For work on the session's memory, which no frame of it may overlap."""
        future = self._session.last_frame = POOLS.submit(
            Work.SLOW_FRAMES, self._guarded, request, job
        )
        return asyncio.wrap_future(future)

    def _guarded[Value](self, request: Request, job: Callable[[], Value]) -> Value | Error:
        try:
            return job()
        except Exception as error:
            return self._failure(error, "request", request.id)

    def _label(self, request: FrameRequest) -> tuple[Labels | Error, RecentFrame | None]:
        request.stopwatch.lap("queue")
        pipeline = self._session.pipeline
        try:
            frame = read_frame(request.fields, self._session.hello.up)
            pipeline.memory.may_grow = self._memory.rooms_may_grow()
            result = pipeline.label(frame, request.stopwatch)
        except Exception as error:
            return self._failure(error, "frame", request.id), None
        self._last_work_ms = result.timing["total"] - result.timing["queue"]
        answer = self.answers.labels(request, result)
        to_room = pipeline.memory.trail.shown().pose
        pose = None if frame.camera is None or to_room is None else to_room @ frame.camera.pose
        return answer, RecentFrame(
            result.timing, result.source, result.kept, result.over_budget, result.epoch, pose
        )

    def _change(self, request: AnchorRequest | ResetRequest) -> AnchorReply | ResetReply:
        pipeline = self._session.pipeline
        if isinstance(request, ResetRequest):
            pipeline.memory.reset()
            return ResetReply(type="reset", epoch=pipeline.memory.epoch)
        if not self._session.hello.fuse:
            raise InputError("an anchor needs a session with `fuse` on", "bad_option")
        pipeline.memory.set_anchor(request.name, request.pose, request.data)
        return AnchorReply(type="anchor", name=request.name)

    def _describe(self, request: SlowRequest, view: RoomView) -> SceneReply | MeshReply:
        label_set = self._session.pipeline.label_set
        self._session.pipeline.check_has_views(view)
        if isinstance(request, MeshRequest):
            return cast(
                MeshReply, {"type": "mesh", **self._scenes.mesh(view, label_set, request.since)}
            )
        return cast(SceneReply, {"type": "scene", **self._scenes.scene(view, label_set)})

    def _failure(self, error: Exception, kind: str, number: int | None) -> Error:
        if isinstance(error, InputError):
            return error_reply(error, number)
        if not self._has_failed:  # At 30 Hz, tracebacks would drown the log.
            log.error("session %s: a %s failed", self._session.id, kind, exc_info=error)
        self._has_failed = True
        return error_reply(ModelError(f"the {kind} failed; the server's log has the cause"), number)
