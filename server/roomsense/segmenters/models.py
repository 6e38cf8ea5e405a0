"""Find and load models, shipped or the user's."""

import logging
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path

from roomsense.labels import LabelSet, find_label_set
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.gsip.segmenter import GsipSegmenter
from roomsense.segmenters.manifest import (
    MANIFEST,
    GsipManifest,
    SparseManifest,
    VisionManifest,
    read_manifest,
)
from roomsense.segmenters.runtime import check_provider
from roomsense.segmenters.sparse import SparseSegmenter, open_network
from roomsense.segmenters.user_onnx import OnnxSegmenter
from roomsense.segmenters.vision.encoder import is_cached, load_encoder
from roomsense.segmenters.vision.encoder_specs import BASE_ENCODER, ENCODERS
from roomsense.segmenters.vision.patches import LARGE, SMALL
from roomsense.segmenters.vision.segmenter import VisionSegmenter, open_image_head
from roomsense.segmenters.widened import WidenedSegmenter
from roomsense.support.errors import ModelError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the models inside the package; a checkout, at its root.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1] / "models"
SHIPPED_NAMES = ("auto", "sparse", "vision", "vision-small", "vision-large", "gsip", "gsip-paper")

log = logging.getLogger("roomsense")


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    classes: tuple[str, ...]
    with_image: tuple[Segmenter, ...]  # The best comes first. A budget may choose a later one.
    without_image: Segmenter
    coarsest_cell: float
    notice: str | None = None  # Tells the user what could not be loaded, and why.
    for_spare_time: Segmenter | None = None  # better than any of `with_image`, and slower

    def label_set(self, name: str | None) -> LabelSet:
        return find_label_set(self.classes, name, f"the model {self.name!r}")

    def widened(self, classes: tuple[str, ...]) -> Model:
        """The model answering in more classes. Those that it lacks get no probability."""
        widen = partial(WidenedSegmenter, own=self.classes, wider=classes)
        return replace(
            self,
            classes=classes,
            with_image=tuple(map(widen, self.with_image)),
            without_image=widen(self.without_image),
        )


def model_folder(model: str | PathLike[str]) -> Path:
    """A bare shipped name means the shipped model; write ./NAME for a folder called the same."""
    if model in SHIPPED_NAMES:
        return SHIPPED / {"auto": "sparse", "vision-small": "vision"}.get(str(model), model)
    if not Path(model, MANIFEST).is_file():
        raise ModelError(
            f"no model {str(model)!r}: give one of {', '.join(SHIPPED_NAMES)}, "
            f"or a folder with a {MANIFEST}"
        )
    return Path(model)


def load_model(model: str | PathLike[str] = "auto", provider: str = "cpu") -> Model:
    """Load a shipped model by name, or a folder. `provider` is where ONNX graphs run."""
    check_provider(provider)
    if model in SHIPPED_NAMES:
        return _load_shipped(model, provider)
    return _load_folder(model_folder(model), provider)


def for_bare_clouds[Named](model: Named) -> Named | str:
    """Without images these all run `sparse`, so the image encoder need not be fetched."""
    return "sparse" if model in ("auto", "vision", "vision-small", "vision-large") else model


@cache
def _load_shipped(name: str, provider: str) -> Model:
    if name == "auto":
        return _load_auto(provider)
    if name == "vision-small":
        vision = _load_shipped("vision", provider)
        return replace(vision, name=name, with_image=vision.with_image[1:])
    model = _load_folder(SHIPPED / name, provider)
    if name in ("vision", "vision-large"):
        return replace(model, without_image=_load_shipped("sparse", provider).without_image)
    return model


def _load_auto(provider: str) -> Model:
    auto = replace(_load_shipped("sparse", provider), name="auto")
    try:
        vision = _load_shipped("vision", provider)
    except ModelError as error:
        log.warning(notice := f"vision is unavailable, so auto runs sparse: {error}")
        return replace(auto, notice=notice)
    auto = replace(auto, with_image=vision.with_image + auto.with_image)
    try:
        if is_cached(BASE_ENCODER):
            return replace(
                auto, for_spare_time=_load_shipped("vision-large", provider).with_image[0]
            )
    except ModelError as error:
        log.warning(notice := f"auto runs without vision-large: {error}")
        return replace(auto, notice=notice)
    return auto


def _load_folder(folder: Path, provider: str) -> Model:
    manifest, name = read_manifest(folder), folder.resolve().name
    segmenters: tuple[Segmenter, ...]
    if isinstance(manifest, SparseManifest):
        segmenters = (
            SparseSegmenter(name, manifest.cell, open_network(folder, manifest, provider)),
        )
    elif isinstance(manifest, VisionManifest):
        encoder = load_encoder(ENCODERS[manifest.encoder], provider)
        graph = open_network(folder, manifest, provider)
        head = open_image_head(folder, manifest, provider)
        parts = graph, head, encoder
        segmenters = (
            VisionSegmenter(name, manifest.cell, *parts, LARGE),
            VisionSegmenter(f"{name}-small", manifest.small_cell or manifest.cell, *parts, SMALL),
        )
    elif isinstance(manifest, GsipManifest):
        segmenters = (GsipSegmenter(name, folder, manifest),)
    else:
        segmenters = (OnnxSegmenter(name, folder, manifest, provider),)
    return Model(name, manifest.classes, segmenters, segmenters[-1], manifest.coarsest_cell)
