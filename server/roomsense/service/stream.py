"""One client's connection: every message gets exactly one answer, and lag never builds."""

import asyncio
import time
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket

from roomsense.protocol.limits import VERSION, WINDOW
from roomsense.protocol.replies import error_reply
from roomsense.protocol.requests import read_hello
from roomsense.room.room import Room
from roomsense.scene.describe import describe_room
from roomsense.service.engine import Engine
from roomsense.service.labeller import Labeller
from roomsense.service.recorder import Recorder
from roomsense.service.sessions import Session
from roomsense.service.sockets import conversation, greeting, receive, send
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.packing import Fields, message_id
from roomsense.support.stopwatch import Stopwatch

_MOST_REQUESTS = 8  # unanswered `scene` and `reset` messages, before reading pauses
_FINISH_SECONDS = 3
_FLOOD_BYTES_A_SECOND, _BYTES_A_MESSAGE, _LEAST_PAUSE = 100e6, 10_000, 0.002


async def serve_stream(socket: WebSocket, engine: Engine) -> None:
    async with conversation(socket):
        try:
            await _serve(socket, engine)
        except RoomsenseError as error:
            engine.metrics.refused(error.code)
            raise


async def _serve(socket: WebSocket, engine: Engine) -> None:
    message = await greeting(socket, engine.access)
    hello = read_hello(message)
    pipeline = await engine.open_pipeline(hello)
    room_name = (socket.query_params.get("room") or None) if hello.fuse else None
    async with engine.sessions.open(hello, room_name, pipeline) as session:
        if engine.is_stopping:
            raise engine.stopping_error()
        folder = engine.settings.record
        recorder = None if folder is None else Recorder(folder, session.id, message)
        try:
            await _Stream(socket, engine, session, recorder).run()
        finally:
            engine.latency.summarise()
            if recorder is not None:
                recorder.close()


class _Stream:
    """One task always reads the socket, so that stale frames cannot wait in TCP buffers."""

    def __init__(
        self, socket: WebSocket, engine: Engine, session: Session, recorder: Recorder | None
    ) -> None:
        self._socket, self._engine, self._session = socket, engine, session
        self._recorder, self._loop = recorder, asyncio.get_running_loop()
        self._waiting: deque[tuple[Fields, Stopwatch]] = deque()
        self._has_work, self._is_done = asyncio.Event(), asyncio.Event()
        self._scenes: asyncio.Queue[tuple[Fields, Room, int]] = asyncio.Queue()
        self._request_places = asyncio.Semaphore(_MOST_REQUESTS)
        self._labeller = Labeller(session, engine.workers)
        self._unanswered_frames, self._pause, self._last_heard = 0, 0.0, time.monotonic()

    async def run(self) -> None:
        await send(self._socket, self._ready())
        await _until_one_fails(self._read(), self._work(), self._describe(), self._watch())

    def _ready(self) -> Fields:
        session, pipeline = self._session, self._session.pipeline
        return {
            "type": "ready",
            "protocol": VERSION,
            "session": session.id,
            "resumed": session.is_resumed,
            "room": session.room_name,
            "epoch": session.memory.epoch,
            "model": pipeline.model.name,
            "labels": pipeline.label_set.name,
            "classes": pipeline.label_set.described(),
            "budget_ms": session.hello.budget_ms,
            "window": WINDOW,
            "limits": self._engine.limits,
            "notice": pipeline.model.notice,
        }

    async def _read(self) -> None:
        while True:
            try:
                await self._take(await receive(self._socket))
            except InputError as error:
                await self._answer(error_reply(error))
            self._last_heard = time.monotonic()
            await asyncio.sleep(0)  # Messages that are already here must not starve other tasks.

    async def _take(self, data: bytes) -> None:
        watch = Stopwatch()
        from roomsense.support.packing import unpack

        message = unpack(data)
        watch.lap("decode")
        is_frame = message["type"] == "frame"
        if self._session.ending.done():
            if is_frame:
                await self._drop(message, "stopping")
            return
        if self._recorder is not None and message["type"] != "scene":
            self._recorder.write(data)
        if not is_frame:
            await self._request_places.acquire()
        self._waiting.append((message, watch))
        self._unanswered_frames += is_frame
        self._is_done.clear()
        self._has_work.set()
        if self._unanswered_frames > WINDOW:
            place = next(i for i, (m, _) in enumerate(self._waiting) if m["type"] == "frame")
            oldest, _ = self._waiting[place]
            del self._waiting[place]
            self._unanswered_frames -= 1
            await self._drop(oldest, "superseded")
            await self._hold_back(len(data))

    async def _hold_back(self, wasted_bytes: int) -> None:
        """Reading a flood only to drop it would take the event loop from the other clients."""
        if len(self._engine.sessions.live) > 1:
            self._pause += (wasted_bytes + _BYTES_A_MESSAGE) / _FLOOD_BYTES_A_SECOND
            if self._pause > _LEAST_PAUSE:
                pause, self._pause = self._pause, 0
                await asyncio.sleep(pause)

    async def _work(self) -> None:
        memory = self._session.memory
        while True:
            if not self._waiting:
                self._is_done.set()
                self._has_work.clear()
                await self._has_work.wait()
            message, watch = self._waiting.popleft()
            if message["type"] == "frame":
                answer = await self._labeller.label(message, watch)
                self._unanswered_frames -= 1
                await self._answer(answer)
            elif message["type"] == "reset":
                memory.reset()
                await self._reply(message, {"epoch": memory.epoch})
            else:
                self._scenes.put_nowait((message, memory.current_room(), memory.epoch))
            self._engine.sessions.notify()

    async def _describe(self) -> None:
        """Apart from the frames, which do not wait for a scene."""
        label_set = self._session.pipeline.label_set
        while True:
            message, room, epoch = await self._scenes.get()
            try:
                scene = await self._loop.run_in_executor(
                    self._engine.chores, describe_room, room, label_set
                )
            except Exception:
                scene = self._labeller.failure(message)
            await self._reply(message, {"epoch": epoch, **scene})

    async def _watch(self) -> None:
        """Ends the stream when it is idle, or when the server asks."""
        ending, limit = self._session.ending, self._engine.settings.idle_seconds
        while not ending.done():
            if (remaining := self._last_heard + limit - time.monotonic()) <= 0:
                raise InputError(f"no message for the limit of {limit:g} idle seconds", "idle")
            await asyncio.wait([ending], timeout=remaining)
        if ending.result().code == "stopping":
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_done.wait(), _FINISH_SECONDS)
        raise ending.result()

    async def _drop(self, frame: Fields, reason: str) -> None:
        await self._answer({"type": "dropped", "id": frame["id"], "reason": reason})

    async def _reply(self, request: Fields, fields: Fields) -> None:
        number = message_id(request)
        opening = {"type": request["type"]} | ({} if number is None else {"id": number})
        await send(self._socket, opening | fields)
        self._request_places.release()

    async def _answer(self, answer: Fields) -> None:
        camera, session = answer.pop("camera", None), self._session
        try:
            await send(self._socket, answer)
        finally:
            entry = {name: value for name, value in answer.items() if not isinstance(value, bytes)}
            self._engine.latency.record(session.id, session.hello.budget_ms, entry)
            self._engine.metrics.record(entry)
            if answer["type"] == "labels":
                session.recent.append(entry | {"pose": None if camera is None else camera.pose})
                session.labelled += 1


async def _until_one_fails(*jobs: Coroutine[Any, Any, None]) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
