"""Messages on a WebSocket, and the opening that every WebSocket route shares."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from roomsense.protocol.limits import HELLO_SECONDS, MAX_HELLO_BYTES, MAX_MESSAGE_BYTES
from roomsense.protocol.replies import error_reply
from roomsense.service.access import Access
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.packing import Fields, pack, unpack

ADMIT = "admit"  # In `serve`, this key of a connection's state lifts its bounds before the token.
_REFUSED = 1008
_CLOSE_CODES = {
    "idle": 1001,
    "resumed": 1008,
    "stopping": 1012,
    "server_full": 1013,
    "room_busy": 1013,
}


@asynccontextmanager
async def conversation(socket: WebSocket) -> AsyncIterator[None]:
    """Within it, a RoomsenseError is sent and closes the socket, and a lost client is no error."""
    with suppress(WebSocketDisconnect):
        try:
            yield
        except RoomsenseError as error:
            if socket.application_state == WebSocketState.CONNECTING:
                await socket.close()  # The handshake fails with 403.
                return
            if error.code != "stopping":
                await send(socket, error_reply(error))
            with suppress(RuntimeError):  # The ASGI server has closed it already.
                await socket.close(_CLOSE_CODES.get(error.code, _REFUSED), error.code)


async def greeting(socket: WebSocket, access: Access) -> Fields:
    """Accept the socket and return its `hello`, if the origin and the token are right."""
    access.check_origin(socket)
    await socket.accept()
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            message = unpack(await receive(socket, MAX_HELLO_BYTES))
    except TimeoutError:
        raise InputError(f"no hello within {HELLO_SECONDS} s", "bad_hello") from None
    if message["type"] != "hello":
        raise InputError("the first message must have type 'hello'", "bad_hello")
    access.check_token(message.get("token"))
    if admit := socket.scope.get("state", {}).get(ADMIT):
        admit()
    return message


async def receive(socket: WebSocket, most_bytes: int = MAX_MESSAGE_BYTES) -> bytes:
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if event.get("bytes") is None:
        raise InputError("a message must be binary msgpack, not text", "bad_message")
    if len(event["bytes"]) > most_bytes:  # Another ASGI server may allow more than `serve` does.
        raise InputError(f"the message is over the limit of {most_bytes} bytes", "too_large")
    return event["bytes"]


async def send(socket: WebSocket, message: Mapping[str, Any]) -> None:
    if WebSocketState.DISCONNECTED in (socket.application_state, socket.client_state):
        raise WebSocketDisconnect
    try:
        await socket.send_bytes(pack(message))
    except RuntimeError as error:  # uvicorn has closed it, and not yet said so.
        raise WebSocketDisconnect from error
