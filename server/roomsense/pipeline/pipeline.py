"""The path of a frame: decode, recall, and where the room is not known: simplify, segment, fuse."""

from os import PathLike
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from roomsense.formats.export_forms import form_of
from roomsense.frames.anchor import checked_anchor
from roomsense.frames.frame import Frame
from roomsense.frames.mesh import Mesh
from roomsense.frames.result import Result, Whereabouts
from roomsense.labels import LabelSet
from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.room_view import RoomView, SceneOfClient
from roomsense.pipeline.schedule import Schedule
from roomsense.pipeline.slimmer import Slimmer
from roomsense.pipeline.stages import Stages
from roomsense.room.opened import OpenedRoom
from roomsense.room.room import Room
from roomsense.scene.export import export_room
from roomsense.segmenters.models import Model, load_model
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.support.stopwatch import Stopwatch
from roomsense.support.threads import labelling


class Pipeline:
    """Labels one stream of frames, one at a time, and owns all that the stream remembers.

    Pipelines are cheap, and share loaded models. With `fuse`, frames that have a camera use and
    update a memory of the room. That is a new one, unless `room` names a saved room in `data_dir`.
    """

    def __init__(
        self,
        model: Model | str | PathLike[str] = "auto",
        labels: LabelSet | str | None = None,
        slimmer: Slimmer | None = None,
        budget_ms: float = 0,
        fuse: bool = False,
        *,
        room: str | None = None,
        space: str | None = None,
        data_dir: str | PathLike[str] | None = None,
        memory: StreamMemory | None = None,
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        if not isinstance(labels, LabelSet):
            labels = self.model.label_set(labels)
        self._opened = None
        if room is not None:
            self._opened = OpenedRoom(room, space, self.model.classes, data_dir)
            memory, fuse = StreamMemory(self._opened.room, space), True
        if memory is not None and memory.room.classes != self.model.classes:
            labels = labels.for_classes(memory.room.classes, self.model.classes)
            self.model = self.model.widened(memory.room.classes)
        self.label_set, self._fuse, self._memory = labels, fuse, memory
        self._has_bare_points = False
        self._schedule = Schedule(self.model, slimmer or Slimmer(), budget_ms, fuse)
        # If so, an image is needed only at first, and after a result with `wants_image`.
        self.asks_for_images = self._schedule.asks_for_images

    def label(self, frame: Frame, stopwatch: Stopwatch | None = None) -> Result:
        stages = Stages(frame, self.label_set, stopwatch or Stopwatch())
        with labelling():
            readings = stages.decode()
            is_hurried = bool(self._schedule.budget_ms)
            placed = stages.recall(readings, self.memory, is_hurried) if self._fuse else None
            self._has_bare_points |= self._fuse and frame.camera is None
            budget = self._schedule.model_for(frame, placed)
            if budget is not None and len(readings.cloud):
                thinned = stages.simplify(readings, budget, placed)
                predicted = stages.segment(thinned, is_fused=placed is not None)
                sources = stages.propagate(thinned, predicted)
                if placed is not None:
                    stages.fuse(placed, thinned, predicted, sources)
            elif placed is not None:
                stages.answer_from_memory(placed)
        self._schedule.offer_keyframe(placed)
        result = stages.finish(self._schedule, budget, self.whereabouts)
        if placed is not None:
            self.memory.upkeep.start()
        return result

    def scene(self) -> SceneOfClient:
        """The room's `surfaces`, `objects` and `anchors`, and more, as the protocol has them."""
        self.check_has_views(view := self._fused("a scene").view())
        return view.scene(self.label_set)

    def export(self, path: str | PathLike[str]) -> None:
        """Write the room as .ply, .json, .glb, .obj or .svg, as `roomsense rooms export` does."""
        form = form_of(Path(path))
        self._fused("an export").pause()
        self.check_has_views(view := self.memory.view())
        save_ids = None if self._opened is None else self._opened.save_ids
        content = export_room(view.room, form, self.label_set.name, save_ids)
        with replacing(Path(path)) as file:
            file.write(content)

    def check_has_views(self, view: RoomView) -> None:
        """Refuse to describe a room that is empty only because no frame could be added to it."""
        if self._has_bare_points and not len(view.room):
            raise InputError(
                "points without a camera are labelled but not remembered, so there is no room: "
                "give each frame its camera, or pass the whole scan to roomsense.scene_of, "
                "`roomsense segment` or POST /v1/segment?format=json",
                "bad_camera",
            )

    def mesh(self, since: int = 0) -> Mesh:
        """The labelled surface: all of it, or the blocks that changed since a `version`."""
        self.check_has_views(view := self._fused("a mesh").view())
        return view.mesh(self.label_set, since)

    def anchor(self, name: str, pose: ArrayLike | None, data: bytes = b"") -> None:
        """Keep a 4 x 4 pose and some bytes in the room. With no pose, delete them."""
        self._fused("an anchor").set_anchor(*checked_anchor(name, pose, data))

    def reset(self) -> None:
        """Say that the world's coordinates have changed. This leaves a named room."""
        self._fused("a reset").reset()

    def close(self) -> None:
        """Say that the stream has ended. Waiting keyframes are dropped, and a `room` is saved."""
        self._schedule.close()
        if self._opened is not None:
            self.memory.pause()
            self._opened.close()
            self._opened = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def memory(self) -> StreamMemory:
        if self._memory is None:  # A pipeline that never fuses needs no room.
            self._memory = StreamMemory(Room(self.model.classes))
        return self._memory

    @property
    def whereabouts(self) -> Whereabouts:
        return Whereabouts() if self._memory is None else self._memory.whereabouts

    def _fused(self, purpose: str) -> StreamMemory:
        if not self._fuse:
            raise InputError(f"{purpose} needs a Pipeline made with fuse=True", "bad_option")
        return self.memory
