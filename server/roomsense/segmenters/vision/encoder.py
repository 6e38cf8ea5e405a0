"""An image encoder: fetched and converted once, then run from the cache."""

import hashlib
import logging
import os
import tempfile
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.vision.encoder_specs import SMALL_ENCODER, EncoderSpec
from roomsense.segmenters.vision.patches import cubic_weights, split_patches
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.errors import ModelError

WEIGHTS = "model.safetensors"
_GRAPH, _POSITIONS = "encoder.onnx", "positions.npy"

log = logging.getLogger("roomsense")


def cache_folder(spec: EncoderSpec) -> Path:
    """The name ends in a version. Raise it when the conversion changes, to leave old caches."""
    root = Path(os.environ.get("ROOMSENSE_CACHE") or user_cache_path("roomsense"))
    return root / f"dinov2-{spec.name}-1"


def is_cached(spec: EncoderSpec = SMALL_ENCODER) -> bool:
    return (cache_folder(spec) / _GRAPH).is_file()


def pull(spec: EncoderSpec, source: Path | None = None) -> Path:
    """Convert the weights in `source`, or the hub's, into the cache."""
    import onnx
    from safetensors.numpy import load

    from roomsense.segmenters.vision.convert import build_encoder

    path = _download(spec) if source is None else source / WEIGHTS if source.is_dir() else source
    folder = cache_folder(spec)
    try:
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != spec.sha256:
            raise ModelError(
                f"{path} is not the {WEIGHTS} of {spec.repository}: its SHA-256 differs"
            )
        weights = load(data)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            positions = weights["embeddings.position_embeddings"][0, 1:].reshape(37, 37, -1)
            np.save(Path(scratch, _POSITIONS), positions)
            onnx.save(build_encoder(spec, weights), Path(scratch, _GRAPH))
            for name in _POSITIONS, _GRAPH:  # The graph goes last, as `is_cached` looks for it.
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise ModelError(f"cannot prepare the image encoder: {error}") from error
    return folder


def _download(spec: EncoderSpec) -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(spec.repository, WEIGHTS), str):
        return Path(cached)
    log.info("Fetching the image encoder %s (%d MB), once.", spec.repository, spec.megabytes)
    try:
        # Without a network this request fails at once, where the download would retry for 23 s.
        url, patience = (
            hub.hf_hub_url(spec.repository, WEIGHTS),
            hub.constants.HF_HUB_DOWNLOAD_TIMEOUT,
        )
        hub.get_hf_file_metadata(url, timeout=patience)
        return Path(hub.hf_hub_download(spec.repository, WEIGHTS))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise ModelError(
            f"cannot download {spec.repository} ({type(error).__name__}): run "
            f"`{_command(spec)}` with a network, or `{_command(spec)} --from FOLDER` "
            f"with its {WEIGHTS}"
        ) from error


def _command(spec: EncoderSpec) -> str:
    return "roomsense pull" if spec is SMALL_ENCODER else f"roomsense pull {spec.model}"


class Encoder:
    def __init__(self, spec: EncoderSpec, folder: Path, provider: str) -> None:
        self.spec = spec
        try:
            self._graph, self._grid = Graph(folder / _GRAPH, provider), np.load(folder / _POSITIONS)
        except (ModelError, OSError, ValueError, EOFError) as error:
            raise ModelError(f"{error}. `{_command(spec)}` makes the image encoder anew") from error
        self._positions = lru_cache(16)(self._resized_positions)

    def encode(self, pixels: Bytes) -> Floats:
        """Rows x columns x features, for an image in whole patches."""
        patches = split_patches(pixels)
        rows, columns, width = patches.shape
        feeds = {
            "patches": patches.reshape(1, -1, width),
            "positions": self._positions(rows, columns),
        }
        return self._graph.run("tokens", feeds).reshape(rows, columns, -1)

    def _resized_positions(self, rows: int, columns: int) -> Array:
        down, across = (cubic_weights(len(self._grid), size) for size in (rows, columns))
        resized = across @ np.tensordot(down, self._grid, 1)
        return resized.reshape(1, rows * columns, -1).astype(np.float32)


def load_encoder(spec: EncoderSpec = SMALL_ENCODER, provider: str = "cpu") -> Encoder:
    if not is_cached(spec):
        if not spec.is_fetched_at_first_use:
            raise ModelError(
                f"the image encoder {spec.repository} ({spec.megabytes} MB) is fetched only on "
                f"request: run `{_command(spec)}` on the machine that runs the model"
            )
        pull(spec)
    return _load(spec, cache_folder(spec), provider)


_load = cache(Encoder)
