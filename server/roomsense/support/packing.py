"""Messages as msgpack maps, with bounds on what an untrusted one can cost."""

from collections.abc import Mapping
from typing import Any

import msgpack

from roomsense.support.errors import InputError

# msgpack's own limits let a message of empty maps grow 73-fold in memory.
MAX_ITEMS, MAX_NESTING = 4096, 32
_TOO_DEEP = f"its nesting is over the limit of {MAX_NESTING}"

Fields = dict[str, Any]  # a message that has not been checked yet


def pack(message: Mapping[str, Any]) -> bytes:
    return msgpack.packb(message)


def unpack(data: bytes) -> Fields:
    """A client's message, without the fields that are nil."""
    items, depths = 0, dict[int, int]()

    def count(container: Any) -> Any:
        nonlocal items
        items += len(container) + 1
        if items > MAX_ITEMS:
            raise ValueError(f"it has over {MAX_ITEMS} list and map items")
        inner = container.values() if isinstance(container, dict) else container
        depth = 1 + max((depths[id(v)] for v in inner if type(v) in (dict, list)), default=0)
        if depth > MAX_NESTING:
            raise ValueError(_TOO_DEEP)
        depths[id(container)] = depth
        return container

    try:
        message = msgpack.unpackb(
            data,
            max_array_len=MAX_ITEMS,
            max_map_len=MAX_ITEMS,
            list_hook=count,
            object_hook=count,
        )
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        is_deep = isinstance(error, msgpack.StackError)
        cause = _TOO_DEEP if is_deep else str(error)[:200] or "it is malformed"
        raise InputError(
            f"the message is not one msgpack map with its arrays as bin: {cause}", "bad_message"
        ) from error
    if not isinstance(message, dict) or not isinstance(message.get("type"), str):
        raise InputError("a message must be a msgpack map with a string `type`", "bad_message")
    return {name: value for name, value in message.items() if value is not None}


def message_id(message: Fields) -> int | None:
    return message["id"] if type(message.get("id")) is int else None
