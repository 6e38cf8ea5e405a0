"""The furniture that homes are furnished from, by role, and packed into arrays for drawing."""

import hashlib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from platformdirs import user_cache_path
from tqdm import tqdm

from roomsense.support.arrays import Bytes, Floats, Indices
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.synthetic.homes.paints import patterns
from roomsense.synthetic.homes.sh3f import Listing, open_library, read_shape
from roomsense.synthetic.homes.shapes import Shape, plain_shapes

_HERE = Path(__file__).parent
_LIBRARIES = {
    "cc0": "Blend Swap CC-0",
    "ccby": "Blend Swap CC-BY",
    "kator": "Kator Legaz",
    "reallusion": "Reallusion",
    "scopia": "Scopia",
}
# Every sixth model of these roles is kept out of training, to test on furniture that is new.
_SPLIT_ROLES = ("chair", "armchair", "sofa", "table", "bed")


class Article(NamedTuple):
    """A model in a role."""

    shape: int  # its place in `Catalogue.shapes`
    label: str  # an NYU50 class; empty if it is unlabelled
    listing: Listing


class PackedShapes(NamedTuple):
    """The arrays of all shapes, end to end. A face counts vertices from its own shape's first."""

    starts: Indices  # for each shape and one more: its first vertex, face and material
    vertices: Floats
    faces: Indices
    uv: Floats
    materials: Indices
    colors: Floats
    texture_of: Indices
    textures: Bytes  # the patterns of `paints` come first


@dataclass(frozen=True, eq=False)
class Catalogue:
    shapes: Sequence[Shape]
    roles: dict[str, list[Article]]  # A role is empty if the libraries have none of its models.
    packed: PackedShapes


def open_catalogue(folder: Path, held_out: bool = False) -> Catalogue:
    """Read the .sh3f libraries in a folder.

    With `held_out`, the seats, tables and beds are those that training never sees.
    """
    listed: dict[str, tuple[ZipFile, Listing]] = {}
    for path in sorted(folder.glob("*.sh3f")):
        library, listings = open_library(path)
        listed |= {listing.id: (library, listing) for listing in listings}
    table = role_table()
    wanted = {
        role: [
            model
            for index, model in enumerate(models)
            if model in listed and (role not in _SPLIT_ROLES or (index % 6 == 3) == held_out)
        ]
        for role, (_, models) in table.items()
    }
    used = sorted(set().union(*wanted.values()))
    if not used:
        raise InputError(
            f"{folder} has no furniture that roomsense knows: "
            "give the folder of .sh3f files from Debian's sweethome3d-furniture"
        )
    shapes = plain_shapes()
    place = {model: len(shapes) + index for index, model in enumerate(used)}
    shapes += [_cached_shape(*listed[model]) for model in tqdm(used, "furniture", delay=3)]
    roles = {
        role: [Article(place[model], table[role][0], listed[model][1]) for model in models]
        for role, models in wanted.items()
    }
    return Catalogue(shapes, roles, _pack(shapes))


def role_table() -> dict[str, tuple[str, list[str]]]:
    """Each role's class, and the ids of the models that can play it."""
    return {
        role: (
            given.pop("label", role),
            [f"{_LIBRARIES[key]}#{name}" for key, names in given.items() for name in names.split()],
        )
        for role, given in tomllib.loads((_HERE / "roles.toml").read_text()).items()
    }


def _cached_shape(library: ZipFile, listing: Listing) -> Shape:
    """The cache's name changes with the model, and with the code that prepares it."""
    code = b"".join((_HERE / name).read_bytes() for name in ("sh3f.py", "shapes.py"))
    digest = hashlib.sha256(repr(listing).encode() + code).hexdigest()[:20]
    path = user_cache_path("roomsense") / "furniture" / f"{digest}.npz"
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return Shape(**stored)
    except OSError, ValueError, EOFError, BadZipFile:
        shape = read_shape(library, listing)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        np.savez(draft, **vars(shape))
    return shape


def _pack(shapes: Sequence[Shape]) -> PackedShapes:
    counts = [(len(shape.vertices), len(shape.faces), len(shape.colors)) for shape in shapes]
    textures = [patterns(), *(shape.textures for shape in shapes)]
    texture_of = [
        np.where(shape.texture_of < 0, -1, shape.texture_of + first)
        for shape, first in zip(shapes, np.cumsum(list(map(len, textures))), strict=False)
    ]
    return PackedShapes(
        np.cumsum([(0, 0, 0), *counts], axis=0, dtype=np.int32),
        np.concatenate([shape.vertices for shape in shapes]),
        np.concatenate([shape.faces for shape in shapes]),
        np.concatenate([shape.uv for shape in shapes]),
        np.concatenate([shape.materials for shape in shapes]),
        np.concatenate([shape.colors for shape in shapes]),
        np.concatenate(texture_of).astype(np.int32),
        np.concatenate(textures),
    )
