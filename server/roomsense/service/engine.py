"""What all sessions share: the models, the worker threads and the latency log."""

import hmac
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import numpy as np

from roomsense.errors import InputError, ModelError
from roomsense.formats.images import encode_jpeg
from roomsense.frame import Camera, Frame
from roomsense.pipeline import Pipeline
from roomsense.segmenters.models import SHIPPED_NAMES, Model, load_model
from roomsense.service.latency import LatencyLog
from roomsense.service.protocol import Hello
from roomsense.slimmer import Slimmer
from roomsense.threads import cores


class Engine:
    """The first of `models` is the default. Other shipped ones load when a client asks."""

    def __init__(
        self,
        models: Sequence[str],
        provider: str,
        slimmer: Slimmer,
        token: str | None,
        latency: LatencyLog,
    ) -> None:
        self.latency = latency
        self.workers = ThreadPoolExecutor(cores(), "roomsense-worker")
        # Uploads take turns, apart from the workers, so that no stream queues behind one.
        self.uploads = ThreadPoolExecutor(1, "roomsense-upload")
        self._provider, self._slimmer, self._token = provider, slimmer, token
        self._loading = threading.Lock()
        self._warm: set[tuple[str, str, bool]] = set()
        self.models: dict[str, Model] = {}
        for model in (load_model(name, provider) for name in models):
            if self.models.setdefault(model.name, model) is not model:
                raise ModelError(f"two models are named {model.name!r}: rename one of the folders")
            self._warm_up(model, slimmer)
        self.default = next(iter(self.models.values()))

    @property
    def model_names(self) -> list[str]:
        return list(dict.fromkeys([*self.models, *SHIPPED_NAMES]))

    def admits(self, token: str | None) -> bool:
        return self._token is None or hmac.compare_digest(
            (token or "").encode(), self._token.encode()
        )

    def model(self, name: str | None) -> Model:
        """May load one, so call it off the event loop. A client's text is never a path."""
        name = name or self.default.name
        if name not in self.model_names:
            offered = ", ".join(self.model_names)
            raise InputError(f"model {name[:80]!r} is not loaded: use {offered}", "bad_option")
        return self.models.get(name) or load_model(name, self._provider)

    def open_pipeline(self, hello: Hello) -> Pipeline:
        """May load a model, so call it off the event loop."""
        options = hello.model_dump(
            include={field.name for field in fields(Slimmer)}, exclude_none=True
        )
        slimmer = self._slimmer.overridden(options)
        model = self.model(hello.model)
        self._warm_up(model, slimmer)
        return Pipeline(model, hello.labels, slimmer, hello.budget_ms)

    def _warm_up(self, model: Model, slimmer: Slimmer) -> None:
        """Compile or load every kernel that a frame can reach, so that no frame waits for one."""
        key = model.name, slimmer.simplify, slimmer.k > 1
        if key in self._warm:
            return
        # Both sizes of a vision model use the same kernels.
        cheapest = replace(model, with_image=model.with_image[-2:])
        with self._loading:
            for frame in _sample_frames():
                Pipeline(cheapest, slimmer=slimmer).label(frame)
            self._warm.add(key)


def _sample_frames() -> list[Frame]:
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (48, 64, 3), np.uint8)
    depth = rng.integers(1000, 1100, (48, 64), np.uint16)
    camera = Camera(64, 48, 50, 50, 32, 24, np.eye(4))
    return [
        Frame(depth=depth, camera=camera, confidence=pixels[..., 0], image=encode_jpeg(pixels)),
        Frame(points=rng.random((64, 3), np.float32), colors=pixels[0]),
    ]
