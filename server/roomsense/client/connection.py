"""The Python client."""

import weakref
from typing import Any, Self, overload

from numpy.typing import ArrayLike

from roomsense.client.base import DEFAULT_URL, BaseClient
from roomsense.client.blocking_loop import BlockingLoop
from roomsense.frames.frame import Frame
from roomsense.frames.mesh import Mesh
from roomsense.frames.result import Result
from roomsense.protocol.replies import FrameAnswer, SceneChange, SceneReply


class Client(BaseClient):
    """`url` may be a pairing link. `options` are the fields of `hello`, such as `labels` or `up`.

    `label` sends a frame and waits. `send` and `receive` allow several frames to be under way.
    After a lost connection, the next call that sends tries for `reconnect_seconds` to resume.
    Any thread may call any method.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        room: str | None = None,
        reconnect_seconds: float = 30,
        **options: Any,
    ) -> None:
        super().__init__(url, room, reconnect_seconds, options)
        self._loop = BlockingLoop(self._dispatcher.close)
        weakref.finalize(self, self._loop.stop).atexit = False
        try:
            self._loop.run(self._dispatcher.connect())
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._loop.close()

    def label(self, frame: Frame) -> Result:
        return self.result(self._loop.run(self._dispatcher.label(self._encode(frame))), frame.shape)

    def send(self, frame: Frame | bytes) -> int:
        """Send a frame, or one from `frame_template`. Returns the id that it was given."""
        return self._loop.run(self._dispatcher.send(self._encode(frame)))

    @overload
    def receive(self, timeout: None = None) -> FrameAnswer: ...
    @overload
    def receive(self, timeout: float | None) -> FrameAnswer | None: ...
    def receive(self, timeout: float | None = None) -> FrameAnswer | None:
        """The next answer to `send` as the protocol has it, or None after `timeout` seconds.

        A frame that was lost with its connection is `dropped`, with the reason "disconnected".
        """
        return self._loop.run(self._dispatcher.receive(timeout))

    def scene(self) -> SceneReply:
        """The room's `surfaces`, `objects` and `anchors`, and more, as the protocol has them."""
        return self._loop.run(self._dispatcher.scene())

    def watch(self, timeout: float | None = None) -> SceneChange | None:
        """What was `added`, `changed` and `removed` since the last call, or None after `timeout`.

        The first call gives the whole scene as added. From then on the server sends each change.
        """
        return self._loop.run(self._dispatcher.watch(timeout))

    def mesh(self, since: int = 0) -> Mesh:
        """The labelled surface: all of it, or the blocks that changed since a `version`."""
        return self._loop.run(self._dispatcher.mesh(since))

    def anchor(self, name: str, pose: ArrayLike | None, data: bytes = b"") -> None:
        """Keep a 4 x 4 pose and some bytes in the room. With no pose, delete them."""
        self._loop.run(self._dispatcher.anchor(name, pose, data))

    def reset(self) -> None:
        """Say that the world's coordinates have changed. This leaves a named room."""
        self._loop.run(self._dispatcher.reset())
