"""Sends the requests of many callers in order, and hands each answer to the one who asked."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import deepcopy
from typing import cast

from numpy.typing import ArrayLike

from roomsense.client.address import Address
from roomsense.client.reconnecting import ReconnectingSocket
from roomsense.frames.anchor import checked_anchor
from roomsense.frames.mesh import Mesh
from roomsense.protocol.client_session import ClientSession, RequestKind, is_lost, raise_if_error
from roomsense.protocol.replies import FrameAnswer, Reply, SceneChange, SceneReply
from roomsense.protocol.scene_changes import scene_change
from roomsense.support.errors import RoomsenseError
from roomsense.support.packing import Fields

_TRIES = 4  # A message that takes down each server it reaches must not go round for ever.

# A frame from `frame_template`, or what makes one when its turn comes.
Template = bytes | Callable[[], Awaitable[bytes]]


class Dispatcher:
    """All calls must come from one event loop. Any of them may be cancelled."""

    def __init__(self, address: Address, session: ClientSession, reconnect_seconds: float) -> None:
        self._session = session
        self._socket = ReconnectingSocket(address, session, reconnect_seconds, self._deliver)
        self.traffic = self._socket.traffic
        self._turn = asyncio.Lock()  # It is fair, so requests go out in the order of their calls.
        self._awaited: dict[int, asyncio.Future[Reply]] = {}
        self._unreceived: deque[FrameAnswer] = deque()
        self._told: SceneReply | None = None  # the scene as far as `watch` has returned it

    async def connect(self) -> None:
        await self._socket.connected()

    async def close(self) -> None:
        await self._socket.close()

    async def label(self, template: Template) -> FrameAnswer:
        return cast(FrameAnswer, await self._ask("frame", template))

    async def scene(self) -> SceneReply:
        scene = cast(SceneReply, await self._ask("scene"))
        del scene["id"]
        return scene

    async def watch(self, timeout: float | None) -> SceneChange | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit:
                while True:
                    while (
                        scene := self._session.watched
                    ) is None:  # A new connection must ask again.
                        await self._ask("scene", {"watch": True})
                    change, self._told = scene_change(self._told, scene), scene
                    if change is not None:
                        return deepcopy(change)
                    if timeout is not None and limit.when() is None:
                        limit.reschedule(asyncio.get_running_loop().time() + timeout)
                    await self._next_change()
        return None

    async def mesh(self, since: int) -> Mesh:
        return Mesh.unpacked(await self._ask("mesh", {"since": int(since)}))

    async def anchor(self, name: str, pose: ArrayLike | None, data: bytes) -> None:
        name, checked, data = checked_anchor(name, pose, data)
        numbers = None if checked is None else checked.ravel().tolist()
        await self._ask("anchor", {"name": name, "pose": numbers, "data": data})

    async def reset(self) -> None:
        await self._ask("reset")

    async def send(self, template: Template) -> int:
        earlier_failure = self._socket.failure
        async with self._turn:
            self._socket.raise_if_failed_since(earlier_failure)
            template = await _encoded(template)
            await asyncio.sleep(0)  # If a close has arrived, no frame is spent on finding out.
            socket = await self._socket.connected()
            number, message = self._session.request("frame", template)
            await socket.send(message)
        return number

    async def receive(self, timeout: float | None) -> FrameAnswer | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not self._unreceived:
                    self._socket.raise_if_failed_since(self._socket.failure)
                    await self._next_change()
        return self._unreceived.popleft() if self._unreceived else None

    async def _ask(self, kind: RequestKind, content: Template | Fields = b"") -> Reply:
        """Sends again what a connection loses. Raises an error that the server answers."""
        # Calls that queue behind a failed reconnect share its error, not wait as long again.
        earlier_failure, resets = self._socket.failure, None
        for _ in range(_TRIES):
            async with self._turn:
                self._socket.raise_if_failed_since(earlier_failure)
                if kind == "reset":
                    self._session.leave_room()
                elif kind in ("frame", "anchor") and resets not in (None, self._session.resets):
                    raise RoomsenseError(f"the {kind} was lost with its connection, before a reset")
                content = content if isinstance(content, dict) else await _encoded(content)
                resets = self._session.resets
                socket = await self._socket.connected()
                while kind == "frame" and self._session.is_window_full:
                    await self._next_change()
                    socket = await self._socket.connected()
                number, message = self._session.request(kind, content)
                answer = self._awaited[number] = asyncio.get_running_loop().create_future()
                await socket.send(message)
            if not is_lost(reply := await answer):
                raise_if_error(reply)
                return reply
        raise RoomsenseError(f"the connection was lost {_TRIES} times during one {kind}")

    async def _next_change(self) -> None:
        self._socket.changed.clear()
        await self._socket.changed.wait()

    def _deliver(self, reply: Reply) -> None:
        if reply["type"] == "scene_change":
            return
        if "id" not in reply or reply["id"] not in self._awaited:
            self._unreceived.append(cast(FrameAnswer, reply))
        elif not (answer := self._awaited.pop(reply["id"])).cancelled():
            answer.set_result(reply)


async def _encoded(template: Template) -> bytes:
    return template if isinstance(template, bytes) else await template()
