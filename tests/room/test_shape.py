"""The distance field and its mesh, against the boxes that generated rooms are made of."""

import io
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from roomsense import Pipeline
from roomsense.evaluation.maps import lookalikes
from roomsense.evaluation.maps.walks import Walk, lap_of, scanned
from roomsense.frames.decode import decode
from roomsense.frames.motion import in_other_world
from roomsense.geometry.rotations import TO_Z_UP, level_motion, yaw_rotation
from roomsense.room.field import BAND
from roomsense.room.merging import merge
from roomsense.room.mesh import whole_mesh
from roomsense.room.room import Room
from roomsense.scene.export import export_room
from roomsense.segmenters.models import load_model
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import generate_room

TRUTH = generate_room(3)


def true_distances(room, points):
    """Signed, to the nearest box."""
    distances = []
    for box in room.boxes:
        beyond = np.abs((points - box[:3]) @ yaw_rotation(box[6])) - box[3:6]
        outside = np.linalg.norm(np.maximum(beyond, 0), axis=1)
        distances.append(outside + np.minimum(beyond.max(axis=1), 0))
    return np.min(distances, axis=0)


def sample(room, world_points):
    return room.field.sample((world_points - room.origin).astype(np.float32))


@pytest.fixture(scope="module")
def lap():
    return lap_of(TRUTH, 60)


@pytest.fixture(scope="module")
def scan(lap):
    return scanned(load_model("sparse"), lap.frames)


def test_the_field_tells_empty_from_solid_from_unseen(scan):
    points = np.random.default_rng(0).uniform(-4.5, 4.5, (200_000, 3))
    (distances, _, weights), truth = sample(scan, points), true_distances(TRUTH, points)
    is_outside = (np.abs(points - (0, 0, TRUTH.size[2] / 2)) > TRUTH.size / 2 + 0.3).any(axis=1)
    assert not weights[is_outside].any()
    assert truth[(weights > 0.5) & (distances > 0.9 * BAND)].min() > 0
    is_open_air = ~is_outside & (truth > 0.3) & (np.abs(points[:, 2] - 1.2) < 0.3)
    assert np.mean((weights > 0)[is_open_air] & (distances > 0.9 * BAND)[is_open_air]) > 0.95
    is_near = (weights > 0.5) & (np.abs(truth) < 0.05)
    assert np.median(np.abs(distances - truth)[is_near]) < 0.002


def test_far_readings_do_not_outweigh_near_ones():
    hall = lookalikes.bare(TRUTH)
    wall_y, pipeline = TRUTH.size[1] / 2, Pipeline("sparse", fuse=True)
    near = render(hall, phone_camera(np.array([0, wall_y - 1, 1.4]), 0, 0, (64, 48))).frame
    far = render(hall, phone_camera(np.array([0, wall_y - 3.9, 1.4]), 0, 0, (64, 48))).frame
    is_wall = far.depth > 3890
    for frame in [near] * 30 + [replace(far, depth=far.depth + 40 * is_wall)] * 30:
        pipeline.label(frame)
    distances, _, _ = sample(pipeline.memory.view().room, np.array([[0, wall_y, 1.4]]))
    assert abs(distances[0]) < 0.005


def test_the_mesh_lies_on_the_surfaces_faces_outward_and_covers_what_was_seen(scan, lap):
    mesh = whole_mesh(scan, scan.label_set)
    surface = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
    middles = surface.triangles_center
    errors = np.abs(true_distances(TRUTH, middles))
    assert (np.median(errors) < 0.002, np.mean(errors < 0.03) > 0.95) == (True, True)
    ahead, behind = (
        true_distances(TRUTH, middles + s * surface.face_normals) for s in (0.01, -0.01)
    )
    assert np.mean(ahead > behind) > 0.95
    is_floor = mesh.labels == mesh.classes.index("floor")
    assert np.mean(np.abs(middles[is_floor, 2]) < 0.05) > 0.9
    seen = np.concatenate([decode(frame).world_points()[::97] for frame in lap.frames])
    assert np.mean(surface.kdtree.query(seen)[0] < 0.06) > 0.97


def test_a_mirror_of_changed_blocks_equals_the_whole_mesh_and_loses_what_is_gone(lap):
    pipeline, mirror, since, sizes = Pipeline("sparse", fuse=True), {}, 0, []
    emptied = lap_of(lookalikes.bare(TRUTH), 240).frames
    for number, frame in enumerate(lap_of(TRUTH, 240).frames[:60] + emptied[59:] + emptied[:70]):
        pipeline.label(frame)
        if number % 20 == 0 or number == 310:
            mesh = pipeline.mesh(since)
            assert mesh.whole == (since == 0)
            since, mirror = mesh.version, mirror | {block.key: block for block in mesh.blocks}
            sizes.append(len(mesh.blocks))
    whole = {block.key: block for block in pipeline.mesh().blocks}
    assert {key for key, block in mirror.items() if len(block.labels)} == set(whole) < set(mirror)
    for key, block in whole.items():
        assert np.allclose(block.vertices, mirror[key].vertices, atol=0.01)
        assert np.array_equal(block.labels, mirror[key].labels)
    assert np.median(sizes) < 0.6 * len(whole)
    assert pipeline.mesh(since).blocks == []
    vertices = np.concatenate([block.vertices for block in whole.values()])
    assert np.mean(true_distances(lookalikes.bare(TRUTH), vertices) > 0.15) < 0.02
    pipeline.reset()
    assert pipeline.mesh(since).whole


def test_a_merged_room_has_the_same_shape_and_labels_in_its_new_place(scan):
    pose, merged = level_motion(0.7, (3.02, -1.01, 0.33)), Room(scan.classes, "z")
    merge(scan, merged, pose)
    points = scan.snapshot().points
    moved = (points @ pose[:3, :3].T + pose[:3, 3]).astype(np.float32)
    (before, _, _), (after, _, weights) = scan.field.sample(points), merged.field.sample(moved)
    assert np.mean(weights > 0) > 0.8
    assert np.median(np.abs(before - after)[weights > 0]) < 0.001
    labels = (room.labels_near(p, scan.label_set) for room, p in ((scan, points), (merged, moved)))
    assert np.mean(np.equal(*labels)) > 0.97


@pytest.mark.parametrize(("form", "up"), [("glb", "z"), ("glb", "y"), ("obj", "z"), ("obj", "y")])
def test_an_exported_mesh_opens_with_a_part_for_each_class(lap, form, up):
    world = np.eye(4)
    world[:3, :3], world[:3, 3] = TO_Z_UP[up].T, TO_Z_UP[up].T @ (4e5, 0, 7)
    frames = [replace(in_other_world(frame, world), up=up) for frame in lap.frames[:12]]
    room = scanned(load_model("sparse"), frames)
    file = io.BytesIO(export_room(room, form, "arkit", None))
    scene = trimesh.load_scene(file, form, split_objects=True, group_material=False, process=False)
    parts = {name: scene.geometry[scene.graph[name][1]].copy().apply_transform(scene.graph[name][0])
             for name in scene.graph.nodes_geometry}  # fmt: skip
    parts = {name: part for name, part in parts.items() if not name[-1].isdigit()}
    assert {"floor", "wall"} <= set(parts) <= {*room.label_set.classes, "none", "seat"}
    floor = parts["floor"].vertices @ TO_Z_UP["y" if form == "glb" else up].T - (4e5, 0, 7)
    assert np.median(np.abs(true_distances(TRUTH, floor))) < 0.002
    assert np.median(np.abs(floor[:, 2])) < 0.002


def test_real_readings_lie_as_close_to_the_mesh_as_to_open3ds(data):
    peer = pytest.importorskip("roomsense.evaluation.benchmarks.open3d_rooms")
    frames = Walk.read(data / "arkitscenes/40777063").frames
    room, tsdf = scanned(load_model("sparse"), frames[::2]), peer.Tsdf()
    for frame in frames[::2]:
        tsdf.add(tsdf.inputs(frame))
    points = np.concatenate([decode(frame).world_points()[::97] for frame in frames[1::2]])
    mesh = whole_mesh(room, room.label_set)
    ours, theirs = (
        np.median(peer.distances_to_mesh(*surface, points))
        for surface in ((mesh.vertices, mesh.triangles), tsdf.mesh())
    )
    assert ours <= theirs
