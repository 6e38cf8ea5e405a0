"""From a frame's message to its answer."""

import asyncio
import logging
from functools import partial

from roomsense.frames.packed import read_frame
from roomsense.protocol.replies import error_reply
from roomsense.service.sessions import Session
from roomsense.service.workers import Workers
from roomsense.support.errors import InputError, ModelError
from roomsense.support.packing import Fields, message_id
from roomsense.support.stopwatch import Stopwatch

_SLOW_MS, _SLOW_BYTES = 70, 1_500_000

log = logging.getLogger("roomsense")


class Labeller:
    """For one connection, one frame at a time."""

    def __init__(self, session: Session, workers: Workers) -> None:
        self._session, self._workers = session, workers
        self._last_work_ms, self._has_failed = 0.0, False

    def label(self, message: Fields, watch: Stopwatch) -> asyncio.Future[Fields]:
        """A `labels` answer also has the frame's `camera`, which is not for the wire."""
        size = sum(len(value) for value in message.values() if isinstance(value, bytes))
        is_hurried = 0 < self._session.hello.budget_ms <= _SLOW_MS
        is_slow = not is_hurried or size > _SLOW_BYTES or self._last_work_ms > _SLOW_MS
        return self._workers.run(self._session.id, is_slow, partial(self._label, message, watch))

    def failure(self, message: Fields) -> Fields:
        """The answer to a message whose work has just raised."""
        if not self._has_failed:  # At 30 Hz, tracebacks would drown the log.
            log.exception("session %s: a %s failed", self._session.id, message["type"])
        self._has_failed = True
        failure = ModelError(f"the {message['type']} failed; the server's log has the cause")
        return error_reply(failure, message_id(message))

    def _label(self, message: Fields, watch: Stopwatch) -> Fields:
        watch.lap("queue")
        pipeline = self._session.pipeline
        try:
            frame = read_frame(message, self._session.hello.up)
            result = pipeline.label(frame, watch)
        except InputError as error:
            return error_reply(error, message["id"])
        except Exception:
            return self.failure(message)
        self._last_work_ms = result.timing["total"] - result.timing["queue"]
        return {
            "type": "labels",
            "id": message["id"],
            "labels": result.labels.tobytes(),
            "confidence": result.confidence.tobytes(),
            "kept": result.kept,
            "source": result.source,
            "epoch": result.epoch,
            "keyframes": pipeline.teacher.keyframes,
            "timing": result.timing,
            "over_budget": result.over_budget,
            "camera": frame.camera,
        }
