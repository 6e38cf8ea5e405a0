"""The viewer's feed: one update at a time, so that a slow viewer costs less and queues nothing."""

import asyncio
import logging
import time
from contextlib import suppress

from fastapi import WebSocket

from roomsense.protocol.limits import VERSION
from roomsense.room.room import Room
from roomsense.service.engine import MOST_VIEWERS, Engine
from roomsense.service.sockets import conversation, greeting, receive, send
from roomsense.service.subscription import Source, Subscription, Update, list_sources
from roomsense.service.waiting import first_to_end
from roomsense.support.errors import InputError
from roomsense.support.packing import unpack
from roomsense.support.pools import POOLS, Work

FEED_PATH = "/v1/viewer"
_UPDATE_SECONDS = 0.1
_SCENE_SECONDS, _RETRY_SECONDS = 1.5, 30
_SCENE_SHARE = 0.1  # of one core, for all viewers together
_SCENE_SECONDS_A_VOXEL = 2e-6  # about how long finding a scene takes

log = logging.getLogger("roomsense")


async def serve_viewer(socket: WebSocket, engine: Engine) -> None:
    async with conversation(socket):
        await greeting(socket, engine.access)
        if not engine.viewer_places.acquire(blocking=False):
            raise InputError(f"the limit of {MOST_VIEWERS} viewers is reached", "server_full")
        viewer = _Viewer(socket, engine)
        engine.sessions.watchers.add(viewer.notice)
        try:
            await viewer.run()
        finally:
            engine.viewer_places.release()
            engine.sessions.watchers.remove(viewer.notice)


class _Viewer:
    def __init__(self, socket: WebSocket, engine: Engine) -> None:
        self._socket, self._engine, self._loop = socket, engine, asyncio.get_running_loop()
        self._has_news = asyncio.Event()
        self._subscription: Subscription | None = None
        self._sources: list[Source] | None = None
        self._may_send = self._must_list = True
        self._scene_finder: tuple[Room, asyncio.Task[None]] | None = None

    def notice(self, came_or_went: bool) -> None:
        """For any thread. Listing rooms reads files, so a labelled frame does not cause that."""
        self._must_list |= came_or_went
        if (subscription := self._subscription) is not None:
            subscription.follow()
        if not self._has_news.is_set():
            with suppress(RuntimeError):  # The viewer has just left, and its loop has closed.
                self._loop.call_soon_threadsafe(self._has_news.set)

    async def run(self) -> None:
        await send(self._socket, {"type": "ready", "protocol": VERSION})
        try:
            await first_to_end(self._read(), self._keep_updating())
        finally:
            self._stop_finding_scenes()

    async def _read(self) -> None:
        while True:
            message = unpack(await receive(self._socket))
            if message["type"] == "ack":
                self._may_send = True
            elif message["type"] == "watch" and isinstance(message.get("source", ""), str):
                source = message.get("source")
                self._subscription = Subscription(source, self._engine) if source else None
                self._stop_finding_scenes()
            else:
                raise InputError("a viewer sends `ack`, or `watch` with a `source`", "bad_message")
            self._has_news.set()
            await asyncio.sleep(0)  # Messages that are already here must not starve other tasks.

    async def _keep_updating(self) -> None:
        while True:
            self._has_news.clear()
            if self._may_send:
                await self._update()
            await self._has_news.wait()

    async def _update(self) -> None:
        news = Update()
        if self._must_list:
            self._must_list = False
            if (sources := await list_sources(self._engine)) != self._sources:
                news["sources"] = self._sources = sources
        if (subscription := self._subscription) is not None:
            news |= await subscription.news()
            if subscription.room is not None:
                self._find_scenes(subscription.room)
        if news:
            self._may_send = False
            source = None if subscription is None else subscription.source
            await send(self._socket, {"type": "update", "source": source, **news})
        if subscription is None or not subscription.has_backlog:
            await asyncio.sleep(_UPDATE_SECONDS)

    def _find_scenes(self, room: Room) -> None:
        finder = self._scene_finder
        if finder is None or finder[0] is not room or finder[1].done():
            self._stop_finding_scenes()
            if not room.has_current_scene:
                self._scene_finder = room, asyncio.create_task(self._follow_scene(room))

    def _stop_finding_scenes(self) -> None:
        if self._scene_finder is not None:
            self._scene_finder[1].cancel()
        self._scene_finder = None

    async def _follow_scene(self, room: Room) -> None:
        """Each viewer paces itself, so one room's slow scene does not hold up another's."""
        if self._engine.rooms.is_closed(room):
            # A scene cannot be broken off, so a viewer that leaves at once should not start one.
            await asyncio.sleep(_SCENE_SECONDS_A_VOXEL * len(room))
        while not room.has_current_scene:
            work = Work.EXPORTS if self._engine.rooms.is_closed(room) else Work.VIEWER_SCENES
            pause = await asyncio.wrap_future(POOLS.submit(work, self._find_scene, room))
            self._has_news.set()
            await asyncio.sleep(pause)
        self._has_news.set()  # Another viewer or a client may have found the last one.

    def _find_scene(self, room: Room) -> float:
        """Returns how many seconds to pause before the next one."""
        started = time.thread_time()
        try:
            self._engine.scenes.find(room)
        except Exception as error:
            log.warning(
                "a viewer's scene failed: %s", error, exc_info=not isinstance(error, InputError)
            )
            return _RETRY_SECONDS
        viewers = len(self._engine.sessions.watchers)
        return max(_SCENE_SECONDS, viewers * (time.thread_time() - started) / _SCENE_SHARE)
