"""model.json, which makes a folder a model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, TypeAdapter

from roomsense.segmenters.vision.encoder_specs import EncoderName
from roomsense.support.atomic import replacing
from roomsense.support.errors import ModelError
from roomsense.support.schema import Strict, parse_file

MANIFEST = "model.json"

Layout = Literal["NC", "BNC", "BCN"]  # N points, C channels, B batch
Feature = Literal["xyz", "xyz_centered", "xyz_normalized", "height", "rgb", "normal", "one"]


def _inside_folder(name: str) -> str:
    if Path(name).name != name:
        raise ValueError("must be the name of a file in the model's folder")
    return name


def _distinct(classes: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(classes)) < len(classes):
        raise ValueError("a name is repeated")
    return classes


FileName = Annotated[str, AfterValidator(_inside_folder)]
Cell = Annotated[float, Field(ge=0.001, le=1)]


class _Common(Strict):
    format: Literal[1] = 1
    classes: Annotated[
        tuple[str, ...], Field(min_length=2, max_length=255), AfterValidator(_distinct)
    ]
    cell: Cell = 0.04
    coarsest_cell: Cell = 0.1  # The budget controller stops here.
    notes: dict[str, Any] = Field(default_factory=dict)


class SparseManifest(_Common):
    kind: Literal["sparse"] = "sparse"
    file: FileName = "model.onnx"


class VisionManifest(_Common):
    kind: Literal["vision"] = "vision"
    file: FileName = "model.onnx"
    image_file: FileName = "image.onnx"
    encoder: EncoderName = "small"
    small_cell: Cell | None = None  # for the smaller image size, if it is not `cell`


class GsipManifest(_Common):
    kind: Literal["gsip"] = "gsip"
    file: FileName = "trees.npz"
    attributes: Literal["paper", "phone"]
    needs_color: bool
    hop_scales: Annotated[list[tuple[float, float]], Field(min_length=4, max_length=4)]


class Channels(Strict):
    feature: Feature
    scale: float | list[float] = 1
    offset: float | list[float] = 0


class Output(Strict):
    name: str | None = None
    layout: Layout | None = None
    values: Literal["logits", "probabilities"] = "logits"


class BlockSampling(Strict):
    size: Annotated[float, Field(ge=0.1)] = 1.0
    points: Annotated[int, Field(ge=1, le=1 << 20)] = 4096


class OnnxManifest(_Common):
    kind: Literal["onnx"] = "onnx"
    file: FileName = "model.onnx"
    up: Literal["y", "z"] = "z"
    layout: Layout = "NC"
    inputs: dict[str, Annotated[list[Channels], Field(min_length=1)]]
    output: Output = Output()
    blocks: BlockSampling | None = None


Manifest = SparseManifest | VisionManifest | GsipManifest | OnnxManifest
_ADAPTER: TypeAdapter[Manifest] = TypeAdapter(Annotated[Manifest, Field(discriminator="kind")])


def read_manifest(folder: Path) -> Manifest:
    return parse_file(folder / MANIFEST, _ADAPTER, ModelError)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(manifest.model_dump_json(indent=2).encode() + b"\n")
