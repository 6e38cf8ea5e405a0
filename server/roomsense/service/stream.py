"""One client's connection: it moves messages between the socket, the rules and the threads."""

import asyncio
import time
from contextlib import AsyncExitStack

from starlette.websockets import WebSocket

from roomsense.pipeline.room_view import RoomView
from roomsense.protocol.limits import VERSION, WINDOW
from roomsense.protocol.replies import (
    Error,
    FrameAnswer,
    OtherReply,
    Ready,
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
    read_hello,
    read_request,
)
from roomsense.protocol.session import RequestQueue
from roomsense.service.engine import FINISH_SECONDS, Engine
from roomsense.service.labeller import Labeller
from roomsense.service.recorder import Recorder
from roomsense.service.scenes import stopping_error
from roomsense.service.sessions import Session
from roomsense.service.sockets import conversation, greeting, receive, send
from roomsense.service.waiting import first_to_end
from roomsense.service.watch import Watch
from roomsense.support.errors import InputError, RoomsenseError

_FLOOD_BYTES_A_SECOND, _BYTES_A_MESSAGE, _LEAST_PAUSE = 100e6, 10_000, 0.002


async def serve_stream(socket: WebSocket, engine: Engine) -> None:
    """Returns only when the session's room is saved, since an ASGI server may then exit."""
    async with conversation(socket), AsyncExitStack() as stack:
        try:
            message = await greeting(socket, engine.access)
            hello = read_hello(message)
            room_name = (socket.query_params.get("room") or None) if hello.fuse else None
            session = await stack.enter_async_context(await engine.admit(hello, room_name))
            if engine.is_stopping:
                raise stopping_error()
            stack.callback(engine.latency.summarise)
            folder = engine.settings.record
            recorder = None if folder is None else Recorder(folder, session.id, message)
            if recorder is not None:
                stack.callback(recorder.close)
            await _Stream(socket, engine, session, recorder).run()
        except RoomsenseError as error:
            engine.metrics.refused(error.code)
            raise


class _Stream:
    def __init__(
        self, socket: WebSocket, engine: Engine, session: Session, recorder: Recorder | None
    ) -> None:
        self._socket, self._engine, self._session = socket, engine, session
        self._recorder, self._requests = recorder, RequestQueue()
        self._labeller = Labeller(session, engine.frame_threads, engine.scenes, engine.memory)
        self._slow_requests = asyncio.Queue[tuple[SlowRequest, RoomView | Error]]()
        self._arrived, self._answered = asyncio.Event(), asyncio.Event()
        self._pause, self._last_heard = 0.0, time.monotonic()
        self._watch: Watch | None = None

    async def run(self) -> None:
        await send(self._socket, self._ready())
        await first_to_end(self._read(), self._work(), self._describe(), self._await_ending())

    def _ready(self) -> Ready:
        session, pipeline = self._session, self._session.pipeline
        return Ready(
            type="ready",
            protocol=VERSION,
            session=session.id,
            resumed=session.is_resumed,
            room=session.room_name,
            epoch=pipeline.whereabouts.epoch,
            epoch_reason=pipeline.whereabouts.epoch_reason,
            model=pipeline.model.name,
            labels=pipeline.label_set.name,
            classes=pipeline.label_set.described(),
            budget_ms=session.hello.budget_ms,
            window=WINDOW,
            compression=self._labeller.answers.compression,
            # A recording may be played to any model later, so it gets every image.
            asks_for_images=pipeline.asks_for_images and self._recorder is None,
            limits=self._engine.limits,
            notice=pipeline.model.notice,
        )

    async def _read(self) -> None:
        while True:
            while not self._requests.may_read:
                self._answered.clear()
                await self._answered.wait()
            try:
                await self._take(await receive(self._socket))
            except InputError as error:
                await self._answer(error_reply(error))
            self._last_heard = time.monotonic()
            await asyncio.sleep(0)  # Messages that are already here must not starve other tasks.

    async def _take(self, data: bytes) -> None:
        request = read_request(data)
        is_recorded = (
            isinstance(request, FrameRequest | ResetRequest) and not self._requests.is_stopping
        )
        if self._recorder is not None and is_recorded:
            self._recorder.write(data)
        at_once = self._requests.add(request)
        self._arrived.set()
        if at_once is not None:
            await self._answer(at_once)
            if at_once["type"] == "dropped":
                await self._hold_back(len(data))

    async def _hold_back(self, wasted_bytes: int) -> None:
        """Reading a flood only to drop it would take the event loop from the other clients."""
        if len(self._engine.sessions.connected) > 1:
            self._pause += (wasted_bytes + _BYTES_A_MESSAGE) / _FLOOD_BYTES_A_SECOND
            if self._pause > _LEAST_PAUSE:
                pause, self._pause = self._pause, 0
                await asyncio.sleep(pause)

    async def _work(self) -> None:
        session = self._session
        while not self._requests.has_stopped:
            match request := self._requests.start_next():
                case None:
                    self._arrived.clear()
                    await self._arrived.wait()
                    continue
                case FrameRequest():
                    answer, for_viewers = await self._labeller.label(request)
                    self._requests.finish(request)
                    self._requests.window = self._labeller.answers.window.most_under_way
                    if for_viewers is not None:
                        session.recent.append(for_viewers)
                        session.labelled += 1
                    await self._answer(answer)
                case AnchorRequest() | ResetRequest():
                    await self._reply(request, await self._labeller.change(request))
                case SceneRequest() | MeshRequest():
                    self._slow_requests.put_nowait((request, await self._labeller.view(request)))
            self._engine.sessions.notify()
        raise session.ending.result()

    async def _describe(self) -> None:
        while True:
            try:
                async with asyncio.timeout(None if self._watch is None else self._watch.pause):
                    request, view = await self._slow_requests.get()
            except TimeoutError:
                await self._send_changes()
                continue
            reply = view if isinstance(view, dict) else await self._labeller.describe(request, view)
            if isinstance(request, SceneRequest) and request.watch is False:
                self._watch = None
            elif isinstance(request, SceneRequest) and request.watch and reply["type"] == "scene":
                assert isinstance(view, RoomView)
                self._watch, reply["watch"] = Watch(view, reply), True
            await self._reply(request, reply)

    async def _send_changes(self) -> None:
        assert self._watch is not None
        if view := self._watch.if_changed(self._session.pipeline.memory.view_as_it_stands()):
            started, scene = time.monotonic(), await self._labeller.describe(SceneRequest(), view)
            if scene["type"] != "scene":
                self._watch.try_again()
            elif change := self._watch.news(scene, time.monotonic() - started):
                await send(self._socket, change)

    async def _await_ending(self) -> None:
        """Ends the stream when it is idle, or when the server asks."""
        ending, limit = (
            asyncio.wrap_future(self._session.ending),
            self._engine.settings.idle_seconds,
        )
        try:
            while not ending.done():
                if (remaining := self._last_heard + limit - time.monotonic()) <= 0:
                    raise InputError(f"no message for the limit of {limit:g} idle seconds", "idle")
                await asyncio.wait([ending], timeout=remaining)
        finally:
            ending.cancel()
        if ending.result().code == "stopping":
            self._requests.stop()
            self._arrived.set()
            await asyncio.sleep(FINISH_SECONDS)  # `_work` ends the stream sooner, if it can.
        raise ending.result()

    async def _reply(self, request: Request, reply: OtherReply) -> None:
        self._requests.finish(request)
        self._answered.set()
        if request.id is not None:
            reply["id"] = request.id
        await send(self._socket, reply)

    async def _answer(self, answer: FrameAnswer) -> None:
        try:
            await send(self._socket, answer)
        finally:
            self._engine.latency.record(self._session.id, self._session.hello.budget_ms, answer)
            self._engine.metrics.record(answer)
