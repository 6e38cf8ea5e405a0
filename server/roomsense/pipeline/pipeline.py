"""The path of a frame: decode, recall, and where the room is not known: simplify, segment, fuse."""

from os import PathLike

from roomsense.frames.frame import Frame
from roomsense.frames.result import Result
from roomsense.labels import LabelSet
from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.schedule import Schedule
from roomsense.pipeline.slimmer import Slimmer
from roomsense.pipeline.stages import Stages
from roomsense.room.room import Room
from roomsense.scene.describe import DescribedScene, describe_room
from roomsense.segmenters.models import Model, load_model
from roomsense.support.errors import InputError
from roomsense.support.stopwatch import Stopwatch
from roomsense.support.threads import labelling


class SceneOfEpoch(DescribedScene):
    epoch: int


class Pipeline:
    """Labels one stream of frames, one at a time, and owns all that the stream remembers.

    Pipelines are cheap, and share loaded models. With `fuse`, frames that have a camera use and
    update a memory of the room, which is a new one unless `memory` is given.
    """

    def __init__(
        self,
        model: Model | str | PathLike[str] = "auto",
        labels: LabelSet | str | None = None,
        slimmer: Slimmer | None = None,
        budget_ms: float = 0,
        fuse: bool = False,
        *,
        memory: StreamMemory | None = None,
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        if not isinstance(labels, LabelSet):
            labels = self.model.label_set(labels)
        if memory is not None and memory.room.classes != self.model.classes:
            labels = labels.for_classes(memory.room.classes, self.model.classes)
            self.model = self.model.widened(memory.room.classes)
        self.label_set, self._fuse, self._memory = labels, fuse, memory
        self._schedule = Schedule(self.model, slimmer or Slimmer(), budget_ms, fuse)

    def label(self, frame: Frame, stopwatch: Stopwatch | None = None) -> Result:
        stages = Stages(frame, self.label_set, stopwatch or Stopwatch())
        with labelling():
            readings = stages.decode()
            placed = stages.recall(readings, self.memory) if self._fuse else None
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
        return stages.finish(self._schedule, budget, self.epoch)

    def scene(self) -> SceneOfEpoch:
        """The room's `surfaces` and `objects`, and its `epoch`, as the protocol has them."""
        if not self._fuse:
            raise InputError("a scene needs a Pipeline made with fuse=True", "bad_option")
        return {"epoch": self.epoch, **describe_room(self.memory.room, self.label_set)}

    def close(self) -> None:
        """Say that the stream has ended, so that its waiting keyframes are dropped."""
        self._schedule.close()

    @property
    def memory(self) -> StreamMemory:
        if self._memory is None:  # A pipeline that never fuses needs no room.
            self._memory = StreamMemory(Room(self.model.classes))
        return self._memory

    @property
    def epoch(self) -> int:
        return 0 if self._memory is None else self._memory.epoch
