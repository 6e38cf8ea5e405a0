"""One client's stream: every frame gets exactly one answer, and lag never builds."""

import asyncio
import logging
import secrets
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from roomsense.errors import InputError, ModelError
from roomsense.pipeline import Pipeline
from roomsense.service import protocol
from roomsense.service.engine import Engine
from roomsense.service.protocol import Hello, Message
from roomsense.stopwatch import Stopwatch

_POLICY_VIOLATION = 1008

log = logging.getLogger("roomsense")


async def serve_stream(socket: WebSocket, engine: Engine) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            hello = await _greeting(socket, engine)
            pipeline = await asyncio.to_thread(engine.open_pipeline, hello)
        except (InputError, ModelError) as error:
            await _send(socket, protocol.error_message(error))
            await socket.close(_POLICY_VIOLATION)
            return
        await Session(socket, engine, hello, pipeline).run()


class Session:
    """One task always reads the socket, so that stale frames cannot wait in TCP buffers."""

    def __init__(self, socket: WebSocket, engine: Engine, hello: Hello, pipeline: Pipeline) -> None:
        self._socket, self._engine, self._hello, self._pipeline = socket, engine, hello, pipeline
        self._id = secrets.token_hex(8)
        self._waiting: asyncio.Queue[tuple[Message, Stopwatch]] = asyncio.Queue()
        self._unanswered = 0

    async def run(self) -> None:
        await _send(self._socket, self._ready())
        labeller = asyncio.create_task(self._label_frames())
        try:
            while True:
                await self._take_message()
        finally:
            labeller.cancel()
            self._engine.latency.summarise()

    def _ready(self) -> Message:
        label_set = self._pipeline.label_set
        colors = label_set.colors.tolist()
        return {
            "type": "ready",
            "protocol": protocol.VERSION,
            "session": self._id,
            "model": self._pipeline.model.name,
            "labels": label_set.name,
            "classes": [
                {"name": n, "color": c} for n, c in zip(label_set.classes, colors, strict=True)
            ],
            "budget_ms": self._hello.budget_ms,
            "window": protocol.WINDOW,
            "limits": protocol.LIMITS,
            "notice": self._pipeline.model.notice,
        }

    async def _take_message(self) -> None:
        try:
            message, watch = await _receive(self._socket)
            if message["type"] != "frame":
                text = f"type {message['type'][:40]!r} is not understood here: send 'frame'"
                await self._answer(protocol.error_message(InputError(text, "unknown_type")))
                return
            if protocol.frame_id(message) is None:
                raise InputError("id must be an integer")
        except InputError as error:
            await self._answer(protocol.error_message(error))
            return
        self._waiting.put_nowait((message, watch))
        self._unanswered += 1
        if self._unanswered > protocol.WINDOW:
            oldest, _ = self._waiting.get_nowait()
            self._unanswered -= 1
            await self._answer({"type": "dropped", "id": oldest["id"], "reason": "superseded"})
        await asyncio.sleep(0)  # Messages that are already here must not starve other tasks.

    async def _label_frames(self) -> None:
        loop = asyncio.get_running_loop()
        with suppress(WebSocketDisconnect):
            while True:
                message, watch = await self._waiting.get()
                answer = await loop.run_in_executor(
                    self._engine.workers, self._label, message, watch
                )
                self._unanswered -= 1
                await self._answer(answer)

    def _label(self, message: Message, watch: Stopwatch) -> Message:
        watch.lap("queue")
        try:
            result = self._pipeline.label(protocol.read_frame(message, self._hello.up), watch)
        except InputError as error:
            return protocol.error_message(error, message["id"])
        except Exception:
            log.exception("session %s: a frame failed", self._id)
            failure = ModelError("labelling failed; the server's log has the cause")
            return protocol.error_message(failure, message["id"])
        return {
            "type": "labels",
            "id": message["id"],
            "labels": result.labels.tobytes(),
            "confidence": result.confidence.tobytes(),
            "kept": result.kept,
            "source": result.source,
            "epoch": 0,
            "timing": result.timing,
            "over_budget": result.over_budget,
        }

    async def _answer(self, answer: Message) -> None:
        try:
            await _send(self._socket, answer)
        finally:
            self._engine.latency.record(self._id, self._hello.budget_ms, answer)


async def _greeting(socket: WebSocket, engine: Engine) -> Hello:
    try:
        message, _ = await asyncio.wait_for(_receive(socket), protocol.HELLO_SECONDS)
    except TimeoutError:
        raise InputError(f"no hello within {protocol.HELLO_SECONDS} s", "bad_hello") from None
    hello = protocol.read_hello(message)
    if not engine.admits(hello.token):
        raise InputError("token is missing or wrong: send the server's in hello", "bad_token")
    return hello


async def _receive(socket: WebSocket) -> tuple[Message, Stopwatch]:
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if event.get("bytes") is None:
        raise InputError("a message must be binary msgpack, not text", "bad_message")
    watch = Stopwatch()
    message = protocol.unpack(event["bytes"])
    watch.lap("decode")
    return message, watch


async def _send(socket: WebSocket, message: Message) -> None:
    if WebSocketState.DISCONNECTED in (socket.application_state, socket.client_state):
        raise WebSocketDisconnect
    await socket.send_bytes(protocol.pack(message))
