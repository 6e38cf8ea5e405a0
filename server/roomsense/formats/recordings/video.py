"""A recording's video, as small JPEGs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from roomsense.formats.files import Files
from roomsense.formats.images import wire_size
from roomsense.formats.recordings.playback import Pictures
from roomsense.frames.frame import MAX_IMAGE_PIXELS
from roomsense.frames.jpeg import encode_jpeg

_LIMITS = {"max_pixels": str(MAX_IMAGE_PIXELS)}


@dataclass(frozen=True)
class Video:
    files: Files
    name: str
    size: tuple[int, int]
    length: int  # the pictures that a decoder gives
    hidden: int  # the pictures stored before time zero, which a decoder leaves out

    def pictures(self, indices: Iterable[int]) -> Pictures:
        """A JPEG for each of the rising indices; None where the video has no such picture."""
        width, height = wire_size(*self.size)
        with _opened(self.files, self.name) as container:
            codec = container.streams.video[0].codec_context
            codec.options, codec.thread_type = dict(_LIMITS), "AUTO"
            decoded, position, picture = container.decode(video=0), -1, None
            for index in indices:
                while position < min(index, self.length):
                    position, picture = position + 1, next(decoded, None)
                if picture is None or index < 0:
                    yield None
                else:
                    small = picture.reformat(width, height, "rgb24", interpolation="AREA")
                    yield encode_jpeg(np.asarray(small.to_ndarray()))


def open_video(files: Files, name: str) -> Video:
    with _opened(files, name) as container:
        stream = container.streams.video[0]
        hidden = [entry.is_discard for entry in stream.index_entries]
        size = stream.codec_context.width, stream.codec_context.height
        return Video(files, name, size, hidden.count(False), hidden.count(True))


@contextmanager
def _opened(files: Files, name: str) -> Iterator[Any]:
    import av

    # Naming the format keeps a playlist in disguise from opening other files.
    with files.open(name) as file, av.open(file, "r", format="mp4", options=_LIMITS) as container:
        yield container
