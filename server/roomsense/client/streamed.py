"""A long recording, encoded while it plays, so that it starts at once and takes little memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tqdm import tqdm

from roomsense.client.encoded import EncodedFrame, EncodedFrames, encoded_recording
from roomsense.formats.recording import Recording
from roomsense.frames.compression import Compression

_AHEAD, _KEPT_BYTES = 60, 60_000_000
_SHORT_SECONDS, _SHORT_FRAMES = 30, 1000


def frames_to_play(
    recording: Recording,
    with_images: bool = True,
    origin_seed: int | None = None,
    compression: Compression | None = None,
) -> EncodedFrames:
    """A short recording is encoded beforehand, so that decoding does not disturb the latency."""
    read = partial(encoded_recording, recording, with_images, origin_seed, compression)
    is_session = recording.sent is not None and origin_seed is None
    if recording.seconds > _SHORT_SECONDS or recording.length > _SHORT_FRAMES:
        return StreamedFrames(read, recording.up, is_session)
    shown = tqdm(read(), "reading", recording.length, leave=False, delay=2)
    return EncodedFrames(shown, recording.up, is_session)


class StreamedFrames(EncodedFrames):
    """It keeps the latest frames, and goes to and fro among those once the recording has ended."""

    def __init__(
        self, read: Callable[[], Iterator[EncodedFrame]], up: str, is_session: bool
    ) -> None:
        super().__init__((), up, is_session)
        self._read, self._changed = read, threading.Condition()
        self._wanted, self._is_closed = 0, False
        self._failure: Exception | None = None
        self.is_complete = False

    @contextmanager
    def playing(self) -> Iterator[None]:
        reader = threading.Thread(target=self._read_ahead, name="roomsense-reader", daemon=True)
        reader.start()
        try:
            yield
        finally:
            with self._changed:
                self._is_closed = True
                self._changed.notify()
            reader.join()
            self.kept.clear()

    def get(self, index: int) -> EncodedFrame | None:
        with self._changed:
            if self._failure is not None:
                raise self._failure
            self._wanted = max(self._wanted, index)
            self._changed.notify()
            return self.kept.get(max(index, self.first))

    def in_order(self) -> Iterator[EncodedFrame]:
        return self._read()

    def _read_ahead(self) -> None:
        size = 0
        try:
            for frame in self._read():
                with self._changed:
                    self._changed.wait_for(self._may_go_on)
                    if self._is_closed:
                        return
                    self.kept[frame.number], self.last = frame, frame.number
                    size += len(frame.template)
                    while size > _KEPT_BYTES and self.first < self._wanted - 1:
                        size -= len(self.kept.pop(self.first).template)
                        self.first += 1
            self.is_complete = True
        except Exception as error:  # The player raises it.
            self._failure = error

    def _may_go_on(self) -> bool:
        return self._is_closed or self.last < self._wanted + _AHEAD
