from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

from roomsense.labels import NYU50
from roomsense.support.errors import InputError
from roomsense.synthetic.homes import catalogue
from roomsense.synthetic.homes.catalogue import open_catalogue, role_table
from roomsense.synthetic.homes.sh3f import open_library, read_shape
from roomsense.synthetic.homes.shapes import in_unit_box, plain_shapes, simplified
from synthetic.tiny_library import tiny_furniture, write_library

DEBIAN = Path("/usr/share/sweethome3d/furniture")


@pytest.fixture
def folder(tmp_path):
    with tiny_furniture(tmp_path):
        yield tmp_path


def only(found, role):
    (article,) = found.roles[role]
    return article.listing, found.shapes[article.shape]


def test_a_listing_is_in_metres_and_keeps_its_credit(folder):
    listing, _ = only(open_catalogue(folder), "wall-television")
    assert (listing.size, listing.elevation) == ((1, 0.1, 0.6), 1)
    assert (listing.creator, listing.licence) == ("Tests", "Public domain")


@pytest.mark.parametrize(("held_out", "name"), [(False, "oakChair"), (True, "sillaBlanca")])
def test_a_chair_stands_upright_and_faces_plus_y_however_it_is_stored(folder, held_out, name):
    listing, shape = only(open_catalogue(folder, held_out), "chair")
    assert listing.id.endswith(name)
    back = shape.vertices[shape.vertices[:, 2] > 0.9]
    assert np.unique(back[:, 1]) == pytest.approx([-0.5, -0.42])
    assert shape.rests[:, 2] == pytest.approx(0.5)


def test_things_rest_on_each_shelf_and_know_the_space_above(folder):
    _, shape = only(open_catalogue(folder), "bookshelf")
    levels = np.unique(shape.rests[:, 2:].round(3), axis=0)
    assert levels == pytest.approx(np.array([[0.02, 0.47], [0.51, 0.47], [1, np.inf]]))


def test_simplifying_keeps_to_the_budget_and_to_the_surface():
    ball = trimesh.creation.icosphere(5)
    count = len(ball.faces)
    fine = replace(
        plain_shapes()[0],
        vertices=in_unit_box(ball.vertices),
        faces=ball.faces,
        uv=np.zeros((count, 3, 2)),
        materials=(ball.triangles_center[:, 2] > 0).astype(np.int32),
    )
    shape = simplified(fine, np.ones(3), 1000)
    coarse = trimesh.Trimesh(shape.vertices - (0, 0, 0.5), shape.faces)
    assert 500 < len(shape.faces) <= 1000
    assert np.linalg.norm(coarse.vertices, axis=1) == pytest.approx(0.5, abs=0.005)
    assert coarse.area == pytest.approx(np.pi, rel=0.03)
    heights = coarse.triangles_center[:, 2]
    assert (shape.materials == (heights > 0))[np.abs(heights) > 0.1].all()


def test_shapes_come_from_the_cache_unless_it_is_damaged(folder, monkeypatch):
    first, read = open_catalogue(folder), []
    monkeypatch.setattr(catalogue, "read_shape", lambda *a: read.append(a) or read_shape(*a))
    damaged = next(folder.glob("cache/furniture/*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:300])
    second = open_catalogue(folder)
    assert len(read) == 1
    assert all(map(np.array_equal, first.packed, second.packed, strict=True))


def test_bad_furniture_is_refused_with_its_cause(folder):
    with pytest.raises(InputError, match="has no furniture"):
        open_catalogue(folder / "missing")
    write_library(folder / "Tiny.sh3f", {"Scopia#table4": ("v 0 0 0\n", (1, 1, 1), {})})
    with pytest.raises(InputError, match="Scopia#table4 has no faces"):
        open_catalogue(folder)
    (folder / "Tiny.sh3f").write_text("not a zip")
    with pytest.raises(InputError, match=r"Tiny\.sh3f is not a Sweet Home 3D"):
        open_catalogue(folder)


def test_every_role_has_one_of_the_classes():
    assert {label for label, _ in role_table().values()} <= {"", *NYU50}


@pytest.mark.skipif(not DEBIAN.is_dir(), reason="Debian's sweethome3d-furniture is not installed")
def test_debians_models_exist_are_credited_and_face_forwards():
    listed = {
        listing.id: (library, listing)
        for library, listings in map(open_library, DEBIAN.glob("*.sh3f"))
        for listing in listings
    }
    page = " ".join((Path(__file__).parents[2] / "docs/training-rooms.md").read_text().split())
    for _, models in role_table().values():
        assert all(listed[model][1].creator in page for model in models)
    for model in role_table()["chair"][1][::6]:
        vertices = read_shape(*listed[model]).vertices
        assert vertices[vertices[:, 2] > 0.85, 1].mean() < -0.2, model
