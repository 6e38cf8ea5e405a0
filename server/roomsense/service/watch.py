"""What a client that watches its scene has been told, and what it has yet to hear."""

import time
from dataclasses import replace

import numpy as np

from roomsense.pipeline.room_view import RoomView
from roomsense.protocol.replies import SceneChange, SceneReply
from roomsense.protocol.scene_changes import scene_change

_LEAST_PAUSE, _MOST_SHARE = 0.25, 0.1  # seconds between two looks, and of one core's time
# A smaller correction of drift than this, in metres and radians, is not worth sending all again.
_UNNOTICED_SHIFT, _UNNOTICED_TURN = 0.01, 0.002


class Watch:
    def __init__(self, view: RoomView, scene: SceneReply) -> None:
        self._view, self._scene = view, scene
        self._state: object = None
        self._due = time.monotonic() + _LEAST_PAUSE

    @property
    def pause(self) -> float:
        """Seconds until the next look."""
        return max(self._due - time.monotonic(), 0)

    def if_changed(self, view: RoomView) -> RoomView | None:
        """The view to describe, unless it is as it was at the last look."""
        self._due, told = time.monotonic() + _LEAST_PAUSE, self._view
        step = np.abs(view.pose @ np.linalg.inv(told.pose) - np.eye(4))
        if step[:3, 3].max() < _UNNOTICED_SHIFT and step[:3, :3].max() < _UNNOTICED_TURN:
            view = replace(view, pose=told.pose)
        rooms = view.room, *(room for room, _ in view.guests)
        state = (
            [(room.identity, room.revision) for room in rooms],
            view.pose.tobytes(),
            view.whereabouts,
        )
        is_changed, self._view, self._state = state != self._state, view, state
        return view if is_changed else None

    def news(self, scene: SceneReply, seconds_taken: float) -> SceneChange | None:
        self._due = time.monotonic() + max(_LEAST_PAUSE, min(seconds_taken / _MOST_SHARE, 2))
        before, self._scene = self._scene, scene
        return scene_change(before, scene)

    def try_again(self) -> None:
        """The scene could not be made, as when the server is short of memory."""
        self._due, self._state = time.monotonic() + 1 / _LEAST_PAUSE, None
