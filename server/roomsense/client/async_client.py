"""The Python client for asyncio."""

import asyncio
import math
from functools import partial
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from roomsense.client.address import Address
from roomsense.client.base import DEFAULT_URL, BaseClient
from roomsense.client.dispatcher import Template
from roomsense.frames.frame import Frame
from roomsense.frames.mesh import Mesh
from roomsense.frames.result import Result
from roomsense.protocol.replies import FrameAnswer, SceneChange, SceneReply

_QUICK_POINTS = 1 << 17  # Up to this many are encoded in about a millisecond.


class AsyncClient(BaseClient):
    """`Client` with coroutines, for use in `async with`.

    Calls may run side by side: they are sent in order, and `label` keeps within `window`.
    A call may be cancelled; if its message has gone out, the answer is discarded.
    """

    def __init__(
        self,
        url: str | Address = DEFAULT_URL,
        *,
        room: str | None = None,
        reconnect_seconds: float = 30,
        **options: Any,
    ) -> None:
        super().__init__(url, room, reconnect_seconds, options)

    async def __aenter__(self) -> Self:
        try:
            await self.connect()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def connect(self) -> None:
        """With `close`, this stands in for `async with`."""
        await self._dispatcher.connect()

    async def close(self) -> None:
        await self._dispatcher.close()

    async def label(self, frame: Frame) -> Result:
        return self.result(await self._dispatcher.label(self._template(frame)), frame.shape)

    async def send(self, frame: Frame | bytes) -> int:
        """As `Client.send`. If this is cancelled, `receive` may still get the frame's answer."""
        return await self._dispatcher.send(self._template(frame))

    @overload
    async def receive(self, timeout: None = None) -> FrameAnswer: ...
    @overload
    async def receive(self, timeout: float) -> FrameAnswer | None: ...
    async def receive(self, timeout: float | None = None) -> FrameAnswer | None:
        """As `Client.receive`. Cancelling it loses no answer."""
        return await self._dispatcher.receive(timeout)

    async def scene(self) -> SceneReply:
        return await self._dispatcher.scene()

    async def watch(self, timeout: float | None = None) -> SceneChange | None:
        """As `Client.watch`. Cancelling it loses no change."""
        return await self._dispatcher.watch(timeout)

    async def mesh(self, since: int = 0) -> Mesh:
        return await self._dispatcher.mesh(since)

    async def anchor(self, name: str, pose: ArrayLike | None, data: bytes = b"") -> None:
        await self._dispatcher.anchor(name, pose, data)

    async def reset(self) -> None:
        await self._dispatcher.reset()

    def _template(self, frame: Frame | bytes) -> Template:
        """A frame that takes long to encode is left to a thread, so that the loop goes on."""
        is_slow = isinstance(frame, Frame) and (
            isinstance(frame.image, np.ndarray) or math.prod(frame.shape) > _QUICK_POINTS
        )
        return partial(asyncio.to_thread, self._encode, frame) if is_slow else self._encode(frame)
