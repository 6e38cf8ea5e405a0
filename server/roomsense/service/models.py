"""The models that a server offers, loaded and warm."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera, Frame
from roomsense.frames.jpeg import encode_jpeg
from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.room import Room
from roomsense.room.warm_up import warm_up_rooms
from roomsense.scene.warm_up import warm_up_scene
from roomsense.segmenters.models import SHIPPED_NAMES, Model, load_model
from roomsense.service.compiling import compile_apart_from_now_on
from roomsense.support.errors import InputError, ModelError
from roomsense.support.pools import POOLS, Work
from roomsense.support.threads import on_one_thread


class ServedModels:
    """The first of `models` is the default. Other shipped ones load when a client asks."""

    def __init__(self, models: Sequence[str], provider: str, slimmer: Slimmer) -> None:
        self._provider = provider
        self._loading: dict[str, threading.Lock] = {}  # One model does not wait for another.
        self._warm: dict[tuple[str, str, bool, bool], Model] = {}
        self.loaded: dict[str, Model] = {}
        compile_apart_from_now_on()
        # These need different kernels, so after a fresh install they compile side by side.
        jobs = _warm_up_memory, warm_up_rooms, warm_up_scene
        others = [POOLS.submit(Work.LOADING_MODELS, job) for job in jobs]
        for model in (load_model(name, provider) for name in models):
            if self.loaded.setdefault(model.name, model) is not model:
                raise ModelError(f"two models are named {model.name!r}: rename one of the folders")
            self.warm_up(model.name, slimmer)
        self.default = next(iter(self.loaded.values()))
        for each in others:
            each.result()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.loaded, *SHIPPED_NAMES]))

    def model(self, name: str) -> Model:
        """May load one, so call it off the event loop. A client's text is never a path."""
        self._check_offered(name)
        return self.loaded.get(name) or load_model(name, self._provider)

    def if_warm(self, name: str, slimmer: Slimmer, waits_for_best: bool) -> Model | None:
        return self._warm.get((name, slimmer.simplify, slimmer.k > 1, waits_for_best))

    def warm_up(self, name: str, slimmer: Slimmer, waits_for_best: bool = False) -> Model:
        """Compile or load all that a frame can reach, so that no frame waits for it.

        Unless frames wait for it, the best model runs on one thread, so onnxruntime needs only
        one copy of its weights.
        """
        self._check_offered(name)
        with self._loading.setdefault(name, threading.Lock()):
            model = self.model(name)
            depth, points = _sample_frames()
            # The sizes of a vision model use the same kernels.
            best = Pipeline(replace(model, with_image=model.with_image[-2:]), slimmer=slimmer)
            best.label(depth) if waits_for_best else on_one_thread(partial(best.label, depth))
            room, quickest = Room(model.classes), replace(model, with_image=(model.without_image,))
            fusing = Pipeline(quickest, slimmer=slimmer, fuse=True, memory=StreamMemory(room))
            for frame in depth, depth, points:
                fusing.label(frame)
            fusing.memory.view()  # It finishes the last frame's upkeep.
            self._warm[name, slimmer.simplify, slimmer.k > 1, waits_for_best] = model
            return model

    def _check_offered(self, name: str) -> None:
        if name not in self.names:
            offered = ", ".join(self.names)
            raise InputError(f"model {name[:80]!r} is not loaded: use {offered}", "bad_option")


def _warm_up_memory() -> None:
    frame, memory = _sample_frames()[0], StreamMemory(Room(("floor", "wall"), capacity=10_000))
    assert frame.camera is not None
    placed = memory.place(frame.camera, readings := decode(frame), memory.room.label_set)
    assert placed is not None
    placed.fuse(np.ones((1, 2), np.float32), np.zeros(len(readings.cloud), np.int32), 1, True)
    memory.view()


def _sample_frames() -> tuple[Frame, Frame]:
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (48, 64, 3), np.uint8)
    depth = rng.integers(1000, 1100, (48, 64), np.uint16)
    depth[0, 0], pixels[0, 0] = 3000, 0  # a doubtful reading that the room cannot know
    camera = Camera(64, 48, 50, 50, 32, 24, np.eye(4))
    return (
        Frame(depth=depth, camera=camera, confidence=pixels[..., 0], image=encode_jpeg(pixels)),
        Frame(points=rng.random((64, 3), np.float32), colors=pixels[0]),
    )
