"""What all connections share."""

import asyncio
import threading
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.profile import Profile
from roomsense.pipeline.slimmer import Slimmer
from roomsense.protocol.limits import LIMITS
from roomsense.protocol.requests import Hello
from roomsense.room.store import default_folder
from roomsense.service import housekeeping
from roomsense.service.access import Access
from roomsense.service.labeller import FrameThreads
from roomsense.service.latency_log import LatencyLog
from roomsense.service.memory_limit import MB, MemoryLimit, default_limit
from roomsense.service.metrics import Metrics
from roomsense.service.models import ServedModels
from roomsense.service.rooms import Rooms
from roomsense.service.saved_rooms import SavedRooms
from roomsense.service.scenes import Scenes, stopping_error
from roomsense.service.sessions import Session, Sessions
from roomsense.service.settings import Settings
from roomsense.service.upload_progress import UploadJobs
from roomsense.service.waiting import in_pool
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.pools import Work

MOST_UPLOADS, MOST_VIEWERS = 8, 8
FINISH_SECONDS = 3  # for the frames in hand at a stop
_SESSION_BYTES = 10 * MB  # A new session soon holds a room of about this size.


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.access = settings, Access(settings.token, settings.allow_origin)
        self.is_draining = self.is_stopping = False
        self.memory = MemoryLimit(
            MB * settings.memory_mb if settings.memory_mb else default_limit()
        )
        self.data_dir = _made_folder(settings.data_dir) if settings.save_rooms else None
        sizes = settings.max_rooms, settings.room_voxels
        self.rooms = (
            SavedRooms(self.data_dir, *sizes, self.memory) if self.data_dir else Rooms(*sizes)
        )
        self.sessions = Sessions(self.rooms, settings.max_sessions, settings.room_voxels)
        self.memory.unloaders += [
            partial(housekeeping.call, unload)
            for unload in (self.rooms.unload_unused, self.sessions.forget_oldest_ended)
        ]
        self.scenes, self.frame_threads = Scenes(self.rooms, self.memory), FrameThreads()
        self.upload_places = threading.Semaphore(MOST_UPLOADS)
        self.upload_jobs = UploadJobs()
        self.viewer_places = threading.Semaphore(MOST_VIEWERS)
        self.latency = LatencyLog(settings.latency_log)
        self.metrics = Metrics(self.sessions, self.rooms, self.memory)
        self.limits = LIMITS | {
            "sessions": settings.max_sessions,
            "rooms": settings.max_rooms,
            "room_voxels": settings.room_voxels,
            "idle_seconds": settings.idle_seconds,
            "memory_bytes": self.memory.most_bytes,
        }

        default = Profile(model="auto", slimmer=Slimmer())
        profile = Profile.load(settings.profile) if settings.profile else default
        self._slimmer = profile.slimmer.overridden(_slimmer_options(settings))
        names = settings.model or [profile.model]
        self.models = ServedModels(names, settings.provider, self._slimmer)
        self.memory.require(_SESSION_BYTES, "a session beside the models")

    @property
    def where_rooms_are_kept(self) -> str:
        if self.data_dir is None:
            return "Named rooms are not saved, and last until the server stops"
        return f"Named rooms are saved in {self.data_dir}"

    async def admit(
        self, hello: Hello, room_name: str | None
    ) -> AbstractAsyncContextManager[Session]:
        """Check a hello's options and load its model. Entering the result opens its session."""
        slimmer = self._slimmer.overridden(_slimmer_options(hello))
        use = hello.model or self.models.default.name, slimmer, not (hello.fuse and hello.budget_ms)
        model = self.models.if_warm(*use) or await in_pool(
            Work.LOADING_MODELS, self.models.warm_up, *use
        )
        labels = model.label_set(hello.labels)
        if not self.sessions.knows(hello.resume):
            await in_pool(Work.JOINING, self.memory.require, _SESSION_BYTES, "another session")

        def make_pipeline(memory: StreamMemory) -> Pipeline:
            return Pipeline(model, labels, slimmer, hello.budget_ms, hello.fuse, memory=memory)

        opening = self.sessions.open(hello, room_name, model.classes, make_pipeline)
        return housekeeping.within(opening)

    def set_stopping(self, is_stopping: bool) -> None:
        self.is_draining = self.is_stopping = self.scenes.is_stopping = is_stopping

    async def stop(self) -> None:
        """Let sessions answer the frames that they have in hand, and then save everything."""
        self.set_stopping(True)
        await housekeeping.run(self._end_sessions_and_save())
        self.latency.summarise()
        for work in Work.RECORDINGS, Work.LATENCY_LOG, Work.UPLOAD_FILES:
            await in_pool(work, lambda: None)  # Each has one thread, so its earlier jobs are done.
        if self.rooms.failing:
            lost = ", ".join(map(repr, sorted(self.rooms.failing)))
            raise RoomsenseError(f"the latest changes to {lost} could not be saved")

    async def _end_sessions_and_save(self) -> None:
        sessions = self.sessions.connected
        for session in sessions:
            session.end(stopping_error())
        with suppress(TimeoutError):  # A stuck session must not keep its room from being saved.
            async with asyncio.timeout(FINISH_SECONDS + 0.5):
                for session in sessions:
                    await session.ended.wait()
        await self.rooms.save_all()


def _made_folder(given: Path | None) -> Path:
    folder = (given or default_folder()).absolute()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot keep rooms in {folder}: {error.strerror}; "
            "choose another --data-dir, or give --no-save-rooms"
        ) from error
    return folder


def _slimmer_options(given: BaseModel) -> dict[str, Any]:
    return given.model_dump(include={field.name for field in fields(Slimmer)}, exclude_none=True)
