"""A furniture library of a few models made of boxes, in Sweet Home 3D's format."""

import io
from contextlib import contextmanager
from zipfile import ZipFile

import numpy as np
import pytest
import trimesh
from PIL import Image

from roomsense.synthetic.homes import catalogue

MATERIALS = """newmtl red
Kd 1 0 0
newmtl glass
Kd 1 1 1
d 0.3
newmtl screen
Kd 1 1 1
map_Kd screen.png
"""
# A screen that faces +z, as the libraries' models do. The texture's top left corner is green.
SCREEN = """mtllib parts.mtl
usemtl screen
v 0 0 1\nv 1 0 1\nv 1 1 1\nv 0 1 1\nv 0 0 0\nv 1 0 0
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
f 1/1 2/2 3/3 4/4
f 1/1 2/1 6/1 5/1
"""


def obj(*boxes, material="red", turn=None):
    """Each box is its lowest and highest corner, with y up."""
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in boxes])
    vertices = mesh.vertices if turn is None else mesh.vertices @ turn.T
    lines = [f"v {x} {y} {z}" for x, y, z in vertices]
    lines += [f"f {a} {b} {c}" for a, b, c in mesh.faces + 1]
    return "\n".join(["mtllib parts.mtl", f"usemtl {material}", *lines, ""])


def legs(height):
    return [((x, 0, z), (x + 4, height, z + 4)) for x in (0, 96) for z in (0, 96)]


CHAIR = [((0, 45, 0), (100, 50, 100)), ((0, 50, 0), (100, 100, 8)), *legs(45)]
BOARDS = [((0, y, 0), (100, y + 2, 100)) for y in (0, 49, 98)]
ON_ITS_BACK = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
# For each id: the model, its width, depth and height in centimetres, and other properties.
MODELS = {
    "Blend Swap CC-0#oakChair": (obj(*CHAIR), (45, 50, 90), {}),
    "Blend Swap CC-0#sillaBlanca": (
        obj(*CHAIR, turn=ON_ITS_BACK), (45, 50, 90), {"modelRotation": "1 0 0 0 0 -1 0 1 0"},
    ),
    "Scopia#table4": (obj(((0, 96, 0), (100, 100, 100)), *legs(96)), (140, 90, 75), {}),
    "Scopia#kids_shelves": (obj(*BOARDS), (100, 40, 100), {}),
    "Scopia#turn-window": (obj(((0, 0, 0), (1, 1, 1)), material="glass"), (60, 10, 100), {}),
    "Scopia#wall-flat-tv": (SCREEN, (100, 10, 60), {"elevation": "100.0"}),
    "Scopia#not-furniture": (obj(*BOARDS), (1, 1, 1), {}),
}  # fmt: skip


def write_library(path, models=MODELS):
    pixels, png = np.full((8, 8, 3), (0, 0, 255), np.uint8), io.BytesIO()
    pixels[:4, :4] = 0, 255, 0
    Image.fromarray(pixels).save(png, "png")
    lines = ["# A comment", "name=Tiny", "license=Public domain"]
    with ZipFile(path, "w") as library:
        for number, (name, (text, size, more)) in enumerate(models.items(), 1):
            given = dict(zip(("width", "depth", "height"), size, strict=True)) | more
            given |= {"id": name, "model": f"/m{number}/model.obj", "creator": "Tests"}
            lines += [f"{key}#{number}={value}" for key, value in given.items()]
            library.writestr(f"m{number}/model.obj", text)
            library.writestr(f"m{number}/parts.mtl", MATERIALS)
            library.writestr(f"m{number}/screen.png", png.getvalue())
        library.writestr("PluginFurnitureCatalog.properties", "\r\n".join(lines))


@contextmanager
def tiny_furniture(folder):
    """Write the library to a folder, and keep the cache of its shapes there too."""
    write_library(folder / "Tiny.sh3f")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "user_cache_path", lambda name: folder / "cache")
        yield folder
