"""What one client of a replay saw."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from roomsense.client.encoded import EncodedFrames
from roomsense.client.websocket import Traffic
from roomsense.formats.recordings.session import longest_stretch
from roomsense.frames.frame import Frame
from roomsense.frames.motion import KeyFrames
from roomsense.frames.orientation import Orientation
from roomsense.protocol.replies import Labels, Ready
from roomsense.support.arrays import Bytes

if TYPE_CHECKING:
    from roomsense.formats.labelled_cloud import LabelledCloud


class AnswerFigures(Labels):
    """An answer whose arrays have been emptied, to save memory."""

    points: int


@dataclass
class ReplayLog:
    """What one client saw."""

    ready: Ready
    seconds: float = 0
    offered: int = 0
    skipped: int = 0
    dropped: int = 0
    lost: int = 0  # with a connection
    refusals: Counter[str] = field(default_factory=Counter)  # a session's bad frames, by message
    reconnects: int = 0
    traffic: Traffic = field(default_factory=Traffic)
    longest_silence: float = 0  # seconds from one labelled frame to the next
    round_trips_ms: list[float] = field(default_factory=list)
    answers: list[AnswerFigures] = field(default_factory=list)
    # For each frame's number: its stretch, and its latest labels, deflated.
    labels: dict[int, tuple[int, bytes]] = field(default_factory=dict)
    history: list[tuple[int, bytes]] = field(
        default_factory=list
    )  # each answer's number and labels

    def cloud(self, frames: EncodedFrames, orientation: Orientation | None = None) -> LabelledCloud:
        from roomsense.pipeline.gather import gather  # It brings Numba.

        stretch = longest_stretch(each for each, _ in self.labels.values()) if self.labels else 0
        count = max(self.labels, default=-1) + 1
        shown = tqdm(islice(frames.in_order(), count), "gathering", count, leave=False, delay=2)

        def labelled() -> Iterator[tuple[Frame, Bytes]]:
            keys = KeyFrames()
            for each in shown:
                if each.number in self.labels and each.stretch == stretch:
                    frame = each.decoded(frames.up)
                    if keys.take(each.time, frame.camera, frame.image is not None):
                        yield (
                            frame,
                            np.frombuffer(zlib.decompress(self.labels[each.number][1]), "u1"),
                        )

        classes = [entry["name"] for entry in self.ready["classes"]]
        return gather(labelled(), classes, orientation or Orientation.level(frames.up))
