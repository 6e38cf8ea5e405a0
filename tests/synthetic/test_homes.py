from random import Random

import numpy as np
import pytest

from roomsense.frames.decode import decode
from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NO_LABEL, NYU50
from roomsense.synthetic.homes.catalogue import open_catalogue
from roomsense.synthetic.homes.floor_plan import Bounds, HomeRoom, Spot
from roomsense.synthetic.homes.generate import generate_home
from roomsense.synthetic.homes.home import LOSES, READS, SEES_THROUGH, HomeBuilder
from roomsense.synthetic.homes.rendering import Lighting, photograph
from roomsense.synthetic.homes.scanning import headset_mesh, joined_scan
from roomsense.synthetic.homes.viewpoints import handheld_camera, scanning_cameras
from roomsense.synthetic.phone import phone_camera
from synthetic.tiny_library import tiny_furniture

LIGHT = Lighting((0.0, 0.0, 2.0))
AHEAD = phone_camera(np.array([0, 0, 0.3]), 0, 0, (32, 24))


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    with tiny_furniture(tmp_path_factory.mktemp("furniture")) as folder:
        return open_catalogue(folder)


@pytest.fixture(scope="module")
def homes(catalogue):
    return [generate_home(catalogue, seed) for seed in range(40)]


def boxes_of(home, label):
    return [home.true_box(i) for i, each in enumerate(home.furnishings) if each.label == label]


def in_box_axes(points, box):
    return (points - box.centre) @ yaw_rotation(box.yaw)


def cast_rays(home, camera):
    """Each pixel's depth, by Möller and Trumbore's test of its ray against every triangle."""
    triangles = []
    for index, matrix in zip(home.placements.shapes, home.placements.matrices, strict=True):
        shape = home.catalogue.shapes[index]
        triangles.append((shape.vertices @ matrix[:, :3].T + matrix[:, 3])[shape.faces])
    a, b, c = np.concatenate(triangles).transpose(1, 0, 2)
    to_eye, first, second = camera.pose[:3, 3] - a, b - a, c - a
    rows, columns = np.indices((camera.height, camera.width)).reshape(2, -1)
    rays = camera.pose[:3, :3] @ camera.pixel_rays @ np.array([columns, rows, 0 * rows + 1])
    with np.errstate(all="ignore"):
        scale = 1 / (np.cross(second, first) @ rays)
        u, v = np.cross(second, to_eye) @ rays * scale, np.cross(to_eye, first) @ rays * scale
        depth = (np.cross(to_eye, first) * second).sum(axis=1)[:, None] * scale
        nearest = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (depth > 0), depth, np.inf).min(0)
    return np.nan_to_num(nearest, posinf=0).reshape(camera.height, camera.width)


@pytest.mark.parametrize("seed", range(4))
def test_depth_is_what_casting_rays_gives(catalogue, seed):
    home = generate_home(catalogue, seed)
    home.placements.glass[:] = READS
    camera = handheld_camera(home, np.random.default_rng(seed), 20)
    depth = photograph(home, camera, LIGHT).frame.depth
    assert depth == pytest.approx(cast_rays(home, camera), abs=1e-4)


def test_each_reading_lies_in_the_box_of_its_thing_and_has_its_class(homes):
    rng = np.random.default_rng(0)
    for home in homes[:10]:
        view = photograph(home, handheld_camera(home, rng, 64), LIGHT)
        readings = decode(view.frame)
        owners, labels = view.owners.take(readings.indices), view.labels.take(readings.indices)
        for owner in np.unique(owners):
            box = home.true_box(owner)
            offsets = in_box_axes(readings.world_points()[owners == owner], box)
            assert (np.abs(offsets) < box.size / 2 + 1e-3).all()
            assert set(labels[owners == owner]) == {NYU50.index(box.name) if box.name else NO_LABEL}


def test_a_texture_is_neither_mirrored_nor_upside_down(catalogue):
    builder = HomeBuilder(catalogue, Random(0))
    builder.put(builder.pick("wall-television"), Spot(0, 1, 0, np.pi), (1, 0.1, 0.6))
    image = photograph(builder.finish([]), AHEAD, LIGHT).frame.image
    assert image[[8, 8, 16, 16], [10, 22, 10, 22]].argmax(axis=1).tolist() == [1, 2, 2, 2]


@pytest.mark.parametrize(
    ("response", "depth", "label"),
    [(SEES_THROUGH, 3, 0), (LOSES, 0, NO_LABEL), (READS, 1, NYU50.index("window"))],
)
def test_depth_sees_through_glass_or_loses_it_or_reads_it(catalogue, response, depth, label):
    builder = HomeBuilder(catalogue, Random(0))
    builder.put(builder.pick("window"), Spot(0, 1.05, 0), (1, 0.1, 1))
    builder.begin("wall", wall := Spot(0, 3.5, -5))
    builder.add_block(wall, (10, 1, 10), builder.paint("wall"))
    home = builder.finish([])
    home.placements.glass[:] = response
    view = photograph(home, AHEAD, LIGHT)
    assert (view.frame.depth[12, 16], view.labels[12, 16]) == (pytest.approx(depth), label)


def test_a_seed_decides_the_home(catalogue, homes):
    assert all(
        map(
            np.array_equal,
            generate_home(catalogue, 3).placements,
            homes[3].placements,
            strict=True,
        )
    )
    assert len({len(home.furnishings) for home in homes}) > 20


def test_homes_have_kitchens_stairs_and_second_levels(homes):
    found = {each.label for home in homes for each in home.furnishings}
    assert found >= {"counter", "sink", "stove", "oven", "dishwasher", "microwave", "stairs", "bin"}
    assert 0 < sum(len({room.bounds.bottom for room in home.rooms}) > 1 for home in homes) < 20
    assert all((np.linalg.det(home.placements.matrices[:, :, :3]) > 0).all() for home in homes)


def test_furniture_stands_on_its_rooms_floor_inside_the_walls(homes):
    for home in homes:
        for box in boxes_of(home, "table") + boxes_of(home, "dishwasher"):
            room = home.room_at(box.centre[0])
            assert box.centre[2] - box.size[2] / 2 == pytest.approx(room.bounds.bottom)
            assert room.holds(Spot(*box.centre), min(box.size[:2]) / 2 - 0.03)


def test_chairs_are_pushed_under_tables_and_face_them(homes):
    facings = []
    for home in homes:
        for table in boxes_of(home, "table"):
            for chair in boxes_of(home, "chair"):
                ahead = yaw_rotation(chair.yaw)[:, 1]
                ends = in_box_axes(chair.centre + np.outer((0.2, -0.2), ahead), table)[:, :2]
                front, back = (np.abs(ends) < table.size[:2] / 2).all(axis=1)
                if front != back:
                    facings.append(front)
    assert len(facings) > 50 and np.mean(facings) > 0.95


def test_cameras_range_from_the_floor_to_overhead_and_some_are_narrow(homes):
    rng, heights, widths = np.random.default_rng(0), [], []
    for home in homes * 8:
        camera = handheld_camera(home, rng, 192)
        x, _, z = camera.pose[:3, 3]
        heights.append(z - home.floor_at(x))
        is_upright = abs(camera.pose[2, 0]) > abs(camera.pose[2, 1])
        across = camera.height if is_upright else camera.width
        widths.append(np.degrees(2 * np.arctan(across / 2 / camera.fx)))
    assert 0.2 <= min(heights) < 0.3 and 1.9 < max(heights) <= 2
    assert min(widths) < 35 and max(widths) > 70


def test_a_headsets_mesh_keeps_a_table_top_and_has_no_colour(catalogue):
    builder, rng = HomeBuilder(catalogue, Random(0)), np.random.default_rng(0)
    room = HomeRoom("dining", Bounds(-2, 2, -2, 2, 0, 2.5))
    room.claim(Spot(0, 0, 0), (1.4, 0.9, 2))
    builder.begin("floor", Spot(0, 0, 0))
    builder.add_block(Spot(0, 0, -1), (9, 9, 1), builder.paint("floor"))
    builder.put(builder.pick("table"), Spot(0, 0, 0), (1.4, 0.9, 0.75))
    home = builder.finish([room])
    views = [photograph(home, camera, LIGHT) for camera in scanning_cameras(room, rng)]
    scan, mesh = joined_scan(views), headset_mesh(home, room, views, rng)
    assert scan.frame.colors is not None and mesh.frame.colors is None
    for example, tolerance in (scan, 1e-3), (mesh, 0.05):
        x, y, z = example.frame.points.T
        is_top = (np.abs(x) < 0.6) & (np.abs(y) < 0.35) & (np.abs(z - 0.75) < tolerance)
        assert np.histogram2d(x[is_top], y[is_top], (6, 4))[0].all()
        assert np.mean(example.labels[is_top] == NYU50.index("table")) > 0.95
        assert np.median(np.abs(z[example.labels == NYU50.index("floor")])) < tolerance / 2
