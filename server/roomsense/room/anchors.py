"""Named poses that apps keep in a room."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

from roomsense.frames.anchor import MAX_ANCHORS
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError


class Anchor(NamedTuple):
    pose: Array  # 4 x 4, from the anchor's axes to the room
    data: bytes


class Anchors:
    """Safe to use from several threads."""

    def __init__(self) -> None:
        self.by_name: Mapping[str, Anchor] = {}  # It is replaced at each change, never altered.
        self.version = 0
        self._lock = threading.Lock()

    def put(self, name: str, anchor: Anchor) -> None:
        with self._lock:
            if name not in self.by_name and len(self.by_name) >= MAX_ANCHORS:
                limit = f"the room has the limit of {MAX_ANCHORS} anchors"
                raise InputError(f"{limit}: delete one first", "too_large")
            self.by_name = {**self.by_name, name: anchor}
            self.version += 1

    def delete(self, name: str) -> None:
        """Deleting one that is not there is no error, so a request may be sent twice."""
        with self._lock:
            if name in self.by_name:
                self.by_name = {key: each for key, each in self.by_name.items() if key != name}
                self.version += 1
