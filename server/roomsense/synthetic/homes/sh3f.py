"""Sweet Home 3D's furniture libraries: zips of OBJ models, with a catalogue of their properties."""

import io
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

import numpy as np
import trimesh

from roomsense.support.arrays import Array
from roomsense.support.errors import InputError
from roomsense.synthetic.homes.shapes import (
    TEXTURE_SIDE,
    Shape,
    find_rests,
    in_unit_box,
    simplified,
)

_CATALOGUE = "PluginFurnitureCatalog.properties"
_PROPERTY = re.compile(r"^(\w+)(?:#(\d+))?=(.*?)\s*$", re.MULTILINE)
# The libraries have y up and the front towards +z. Homes have z up and the front towards +y.
_TO_HOME_AXES = np.array([[-1, 0, 0], [0, 0, 1], [0, 1, 0]])
_FACES_A_METRE, _FACE_LIMITS = 3500, (500, 6000)


@dataclass(frozen=True)
class Listing:
    """What a library's catalogue says about one model. Lengths are in metres."""

    id: str
    creator: str
    licence: str
    size: tuple[float, float, float]  # width, depth and height
    elevation: float  # of its underside, above the floor
    rotation: tuple[float, ...]  # row by row; it turns the file's mesh upright
    file: str  # within the library
    checksum: int  # of that file


def open_library(path: Path) -> tuple[ZipFile, list[Listing]]:
    """The zip, held in memory, and the models that it lists."""
    try:
        library = ZipFile(io.BytesIO(path.read_bytes()))
        numbered: dict[str, dict[str, str]] = defaultdict(dict)
        for key, number, value in _PROPERTY.findall(library.read(_CATALOGUE).decode("latin-1")):
            numbered[number][key] = value
        licence = numbered.pop("", {}).get("license", "")
        return library, [_listing(library, each, licence) for each in numbered.values()]
    except (OSError, BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a Sweet Home 3D furniture library: {error}") from error


def _listing(library: ZipFile, given: dict[str, str], licence: str) -> Listing:
    width, depth, height = (float(given[key]) / 100 for key in ("width", "depth", "height"))
    file = given["model"].lstrip("/")
    return Listing(
        id=given.get("id", file),
        creator=given.get("creator", ""),
        licence=licence,
        size=(width, depth, height),
        elevation=float(given.get("elevation", 0)) / 100,
        rotation=tuple(map(float, given.get("modelRotation", "1 0 0 0 1 0 0 0 1").split())),
        file=file,
        checksum=library.getinfo(file).CRC,
    )


def read_shape(library: ZipFile, listing: Listing) -> Shape:
    """The model, turned upright and cut down to a number of faces that suits its size."""
    meshes = sorted(_meshes(library, listing), key=lambda mesh: -mesh.area)
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    turn = _TO_HOME_AXES @ np.reshape(listing.rotation, (3, 3))
    vertices = in_unit_box(np.concatenate([mesh.vertices for mesh in meshes]) @ turn.T)
    faces = np.concatenate([m.faces + start for m, start in zip(meshes, starts, strict=False)])
    colors, uv, textures = zip(*map(_appearance, meshes), strict=True)
    is_textured = np.array([texture is not None for texture in textures])
    images = np.array([texture for texture in textures if texture is not None], np.uint8)
    shape = Shape(
        vertices,
        faces.astype(np.int32),
        np.concatenate(uv).astype(np.float32),
        np.repeat(np.arange(len(meshes), dtype=np.int32), [len(mesh.faces) for mesh in meshes]),
        np.array(colors, np.float32),
        np.where(is_textured, np.cumsum(is_textured) - 1, -1).astype(np.int32),
        images.reshape(-1, TEXTURE_SIDE, TEXTURE_SIDE, 3),
        np.zeros((0, 4), np.float32),
    )
    size = np.array(listing.size)
    shape = simplified(shape, size, int(np.clip(_FACES_A_METRE * size.max(), *_FACE_LIMITS)))
    return replace(shape, rests=find_rests(shape.vertices, shape.faces, size))


def _meshes(library: ZipFile, listing: Listing) -> list[trimesh.Trimesh]:
    """One mesh for each material."""
    folder = f"{PurePosixPath(listing.file).parent}/"
    beside = {n.removeprefix(folder): library.read(n) for n in library.namelist() if folder in n}
    text = io.BytesIO(library.read(listing.file))
    try:
        scene = trimesh.load_scene(
            text, "obj", trimesh.resolvers.ZipResolver(beside), process=False
        )
    except (ValueError, IndexError) as error:
        raise InputError(f"the model {listing.id} cannot be read: {error}") from error
    meshes = [mesh for mesh in scene.geometry.values() if len(getattr(mesh, "faces", ()))]
    if not meshes:
        raise InputError(f"the model {listing.id} has no faces")
    return meshes


def _appearance(mesh: trimesh.Trimesh) -> tuple[list[float], Array, Array | None]:
    """A mesh's colour and opacity, its corners' texture coordinates, and its texture if any."""
    material, uv = getattr(mesh.visual, "material", None), getattr(mesh.visual, "uv", None)
    no_uv = np.zeros((len(mesh.faces), 3, 2))
    if material is None:
        return [0.8, 0.8, 0.8, 1], no_uv, None
    color = [*material.diffuse[:3] / 255, float(np.ravel(material.kwargs.get("d", 1))[-1])]
    if material.image is None or uv is None or len(uv) != len(mesh.vertices):
        return color, no_uv, None
    image = material.image.convert("RGB").resize((TEXTURE_SIDE, TEXTURE_SIDE))
    return color, uv[mesh.faces], np.asarray(image)
