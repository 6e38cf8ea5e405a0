"""The viewer's feed: one update at a time, so that a slow viewer costs less and queues nothing."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from fastapi import APIRouter, WebSocket

from roomsense.protocol.limits import VERSION
from roomsense.room.room import Room
from roomsense.scene.describe import current_scene
from roomsense.service.engine import Engine
from roomsense.service.sockets import conversation, greeting, receive, send
from roomsense.service.subscription import Watch, list_sources
from roomsense.support.errors import InputError
from roomsense.support.packing import Fields, unpack

PATH = "/v1/viewer"
MAX_VIEWERS = 8
_UPDATE_SECONDS = 0.1
_SCENE_SECONDS = 1.5
_SCENE_SHARE = 0.1  # of one core, for all viewers together

log = logging.getLogger("roomsense")
router = APIRouter()


@router.websocket(PATH)
async def serve_viewer(socket: WebSocket) -> None:
    engine: Engine = socket.app.state.engine
    audience = _audience_of(engine)
    async with conversation(socket):
        await greeting(socket, engine.access)
        if len(audience.viewers) >= MAX_VIEWERS:
            raise InputError(f"the limit of {MAX_VIEWERS} viewers is reached", "server_full")
        viewer = _Viewer(socket, engine, audience)
        audience.viewers.add(viewer)
        engine.sessions.watchers.add(viewer.notice)
        try:
            await viewer.run()
        finally:
            audience.viewers.remove(viewer)
            engine.sessions.watchers.remove(viewer.notice)


class _Audience:
    """A server's viewers. The scenes of the rooms that they watch are found once for all."""

    def __init__(self) -> None:
        self.viewers: set[_Viewer] = set()
        self._thread = ThreadPoolExecutor(1, "roomsense-viewer")
        self._wanted: dict[Room, None] = {}  # in order of asking
        self._finder: asyncio.Task[None] | None = None

    def ask_for_scene(self, room: Room) -> None:
        self._wanted[room] = None
        if self._finder is None or self._finder.done():
            self._finder = asyncio.create_task(self._find_scenes())

    async def _find_scenes(self) -> None:
        while self._wanted:
            room, started = next(iter(self._wanted)), time.monotonic()
            del self._wanted[room]
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, current_scene, room)
            except Exception:
                log.exception("a viewer's scene failed")
            for viewer in self.viewers:
                viewer.wake.set()
            await asyncio.sleep(max(_SCENE_SECONDS, (time.monotonic() - started) / _SCENE_SHARE))


@cache
def _audience_of(engine: Engine) -> _Audience:
    return _Audience()


class _Viewer:
    def __init__(self, socket: WebSocket, engine: Engine, audience: _Audience) -> None:
        self.wake = asyncio.Event()
        self._socket, self._engine, self._audience = socket, engine, audience
        self._watch: Watch | None = None
        self._sources: list[Fields] | None = None
        self._progress: dict[str, int] = {}
        self._may_send = self._must_list = True

    def notice(self) -> None:
        """Listing rooms reads files, so it is not done for news that is only a labelled frame."""
        progress = {name: each.labelled for name, each in self._engine.sessions.live.items()}
        self._must_list |= progress == self._progress or progress.keys() != self._progress.keys()
        self._progress = progress
        if self._watch is not None:
            self._watch.follow()
        self.wake.set()

    async def run(self) -> None:
        await send(self._socket, {"type": "ready", "protocol": VERSION})
        reader = asyncio.create_task(self._read())
        reader.add_done_callback(lambda _: self.wake.set())
        try:
            while not reader.done():
                self.wake.clear()
                if self._may_send:
                    await self._update()
                await self.wake.wait()
            reader.result()
        finally:
            reader.cancel()
            await asyncio.gather(reader, return_exceptions=True)

    async def _read(self) -> None:
        while True:
            message = unpack(await receive(self._socket))
            if message["type"] == "ack":
                self._may_send = True
            elif message["type"] == "watch" and isinstance(message.get("source", ""), str):
                source = message.get("source")
                self._watch = Watch(source, self._engine) if source else None
            else:
                raise InputError("a viewer sends `ack`, or `watch` with a `source`", "bad_message")
            self.wake.set()
            await asyncio.sleep(0)  # Messages that are already here must not starve other tasks.

    async def _update(self) -> None:
        news: Fields = {}
        if self._must_list:
            self._must_list = False
            if (sources := await list_sources(self._engine)) != self._sources:
                news["sources"] = self._sources = sources
        if (watch := self._watch) is not None:
            news |= await watch.news(self._audience.ask_for_scene)
        if news:
            self._may_send = False
            source = None if watch is None else watch.source
            await send(self._socket, {"type": "update", "source": source, **news})
        if watch is None or not watch.has_backlog:
            await asyncio.sleep(_UPDATE_SECONDS)
