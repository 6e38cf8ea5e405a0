"""The image encoder: fetched and converted once, then run from the cache."""

import hashlib
import logging
import os
import tempfile
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.vision.patches import cubic_weights, split_patches
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.errors import ModelError

REPOSITORY, WEIGHTS = "facebook/dinov2-small", "model.safetensors"
_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_GRAPH, _POSITIONS = "encoder.onnx", "positions.npy"

log = logging.getLogger("roomsense")


def cache_folder() -> Path:
    """The name ends in the conversion's version, so a release that changes it converts anew."""
    return (
        Path(os.environ.get("ROOMSENSE_CACHE") or user_cache_path("roomsense")) / "dinov2-small-1"
    )


def is_cached() -> bool:
    return (cache_folder() / _GRAPH).is_file()


def pull(source: Path | None = None) -> Path:
    """Convert the weights in `source`, or the hub's, into the cache."""
    import onnx
    from safetensors.numpy import load

    from roomsense.segmenters.vision.convert import build_encoder

    path = _download() if source is None else source / WEIGHTS if source.is_dir() else source
    folder = cache_folder()
    try:
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != _SHA256:
            raise ModelError(f"{path} is not the {WEIGHTS} of {REPOSITORY}: its SHA-256 differs")
        weights = load(data)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            positions = weights["embeddings.position_embeddings"][0, 1:].reshape(37, 37, -1)
            np.save(Path(scratch, _POSITIONS), positions)
            onnx.save(build_encoder(weights), Path(scratch, _GRAPH))
            for name in _POSITIONS, _GRAPH:  # The graph last: it marks the cache as whole.
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise ModelError(f"cannot prepare the image encoder: {error}") from error
    return folder


def _download() -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, WEIGHTS), str):
        return Path(cached)
    log.info("Fetching the image encoder %s (88 MB), once.", REPOSITORY)
    try:
        # One try first: the download itself would retry for 23 s at every start without a network.
        url, patience = hub.hf_hub_url(REPOSITORY, WEIGHTS), hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
        hub.get_hf_file_metadata(url, timeout=patience)
        return Path(hub.hf_hub_download(REPOSITORY, WEIGHTS))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise ModelError(
            f"cannot download {REPOSITORY} ({type(error).__name__}): run `roomsense pull` with a "
            f"network, or `roomsense pull --from FOLDER` with its {WEIGHTS}"
        ) from error


class Encoder:
    def __init__(self, folder: Path, provider: str) -> None:
        try:
            self._graph, self._grid = Graph(folder / _GRAPH, provider), np.load(folder / _POSITIONS)
        except (ModelError, OSError, ValueError, EOFError) as error:
            raise ModelError(f"{error}. `roomsense pull` makes the image encoder anew") from error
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


def load_encoder(provider: str = "cpu") -> Encoder:
    return _load(cache_folder() if is_cached() else pull(), provider)


_load = cache(Encoder)
