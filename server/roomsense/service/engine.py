"""What all connections share."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any

from pydantic import BaseModel

from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.profile import Profile
from roomsense.pipeline.slimmer import Slimmer
from roomsense.protocol.limits import LIMITS
from roomsense.protocol.requests import Hello
from roomsense.service.access import Access
from roomsense.service.latency import LatencyLog
from roomsense.service.metrics import Metrics
from roomsense.service.models import ServedModels
from roomsense.service.rooms import Rooms
from roomsense.service.sessions import Sessions
from roomsense.service.settings import Settings
from roomsense.service.workers import Workers
from roomsense.support.errors import InputError


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.access = settings, Access(settings.token, settings.allow_origin)
        self.is_draining = self.is_stopping = False
        self.latency = LatencyLog(settings.latency_log)
        self.rooms = Rooms(settings.data_dir, settings.max_rooms, settings.room_voxels)
        self.sessions = Sessions(self.rooms, settings.max_sessions, settings.room_voxels)
        self.metrics = Metrics(self.sessions, self.rooms)
        self.limits = LIMITS | {
            "sessions": settings.max_sessions,
            "rooms": settings.max_rooms,
            "room_voxels": settings.room_voxels,
            "idle_seconds": settings.idle_seconds,
        }
        self.workers = Workers()
        # Scenes and exports take turns on one thread, and uploads on another.
        self.chores = ThreadPoolExecutor(1, "roomsense-chore")
        self.uploads = ThreadPoolExecutor(1, "roomsense-upload")
        self.uploads_waiting = 0

        default = Profile(model="auto", slimmer=Slimmer())
        profile = Profile.load(settings.profile) if settings.profile else default
        self._slimmer = profile.slimmer.overridden(_slimmer_options(settings))
        self.shelf = ServedModels(
            settings.model or [profile.model], settings.provider, self._slimmer
        )

    async def open_pipeline(self, hello: Hello) -> Pipeline:
        slimmer = self._slimmer.overridden(_slimmer_options(hello))
        name = hello.model or self.shelf.default.name
        use = name, slimmer, not (hello.fuse and hello.budget_ms)
        model = self.shelf.if_warm(*use) or await asyncio.to_thread(self.shelf.warm_up, *use)
        return Pipeline(model, hello.labels, slimmer, hello.budget_ms)

    @staticmethod
    def stopping_error() -> InputError:
        return InputError("the server is stopping", "stopping")

    async def finish_sessions(self) -> None:
        """Each answers the frames that it has in hand, and closes."""
        self.is_draining = self.is_stopping = True
        sessions = list(self.sessions.live.values())
        for session in sessions:
            session.end(self.stopping_error())
        await asyncio.gather(*(session.ended.wait() for session in sessions))


def _slimmer_options(given: BaseModel) -> dict[str, Any]:
    return given.model_dump(include={field.name for field in fields(Slimmer)}, exclude_none=True)
