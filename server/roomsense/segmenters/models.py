"""Find and load models, shipped or the user's."""

from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

from roomsense.errors import ModelError
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.gsip.segmenter import GsipSegmenter
from roomsense.segmenters.manifest import MANIFEST, GsipManifest, SparseManifest, read_manifest
from roomsense.segmenters.runtime import check_provider
from roomsense.segmenters.sparse import SparseSegmenter
from roomsense.segmenters.user_onnx import OnnxSegmenter

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the models inside the package; a checkout, at its root.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1] / "models"


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    classes: tuple[str, ...]
    segmenters: tuple[Segmenter, ...]  # the best first; the last needs no image
    coarsest_cell: float


def shipped_names() -> list[str]:
    return ["auto", *sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))]


def model_folder(model: str | PathLike[str]) -> Path:
    """A bare shipped name means the shipped model; write ./NAME for a folder called the same."""
    if model in shipped_names():
        return SHIPPED / ("sparse" if model == "auto" else model)
    if not Path(model, MANIFEST).is_file():
        raise ModelError(
            f"no model {str(model)!r}: give one of {', '.join(shipped_names())}, "
            f"or a folder with a {MANIFEST}"
        )
    return Path(model)


def load_model(model: str | PathLike[str] = "auto", provider: str = "cpu") -> Model:
    """Load a shipped model by name, or a folder. `provider` is where ONNX graphs run."""
    check_provider(provider)
    load = _load_shipped if model in shipped_names() else _load
    return load(model_folder(model), provider)


def _load(folder: Path, provider: str) -> Model:
    manifest, name = read_manifest(folder), folder.resolve().name
    segmenter: Segmenter
    if isinstance(manifest, SparseManifest):
        segmenter = SparseSegmenter(name, folder, manifest, provider)
    elif isinstance(manifest, GsipManifest):
        segmenter = GsipSegmenter(name, folder, manifest)
    else:
        segmenter = OnnxSegmenter(name, folder, manifest, provider)
    return Model(name, manifest.classes, (segmenter,), manifest.coarsest_cell)


_load_shipped = cache(_load)
