"""A file to label, whether it is a scan or a recording. The command and the server share this."""

from dataclasses import dataclass
from pathlib import Path

from roomsense.formats.guards import point_limit
from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.formats.recording import Recording
from roomsense.formats.recordings import is_recording, open_recording
from roomsense.formats.scans import read_scan
from roomsense.frames.orientation import Orientation
from roomsense.pipeline.recordings import label_recording, room_of_recording
from roomsense.pipeline.scans import LevelledScan, for_scans, label_scan, level_scan, room_of_scan
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.room import Room
from roomsense.segmenters.models import Model
from roomsense.support.errors import InputError


@dataclass(frozen=True)
class Source:
    content: LevelledScan | Recording

    @property
    def orientation(self) -> Orientation:
        return self.content.orientation

    @property
    def counted_in(self) -> str:
        return "frames" if isinstance(self.content, Recording) else "points"

    def model_name(self, asked: str) -> str:
        if isinstance(self.content, Recording):
            return asked
        return for_scans(asked, self.content.scan.colors is not None)

    def label(self, model: Model, labels: str | None, slimmer: Slimmer | None) -> LabelledCloud:
        if isinstance(self.content, Recording):
            return label_recording(self.content, model, labels, slimmer)
        return label_scan(self.content, model, labels, slimmer)

    def room(self, model: Model, slimmer: Slimmer | None) -> Room:
        if isinstance(self.content, Recording):
            return room_of_recording(self.content, model, slimmer)
        return room_of_scan(self.content, model, slimmer)


def open_source(path: Path, up: str, unit: str) -> Source:
    """The limits are those of the caller's `limited_to`."""
    if not (path.is_dir() or is_recording(path)):
        return Source(level_scan(read_scan(path, point_limit()), up, unit))
    recording = open_recording(path, up)
    if unit not in ("auto", "m"):
        raise InputError(f"a {recording.kind} recording is in metres: drop --unit")
    return Source(recording)
