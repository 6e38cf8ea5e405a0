"""Rooms as the memory holds them after a walk or a scan, each voxel with its true thing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from pykdtree.kdtree import KDTree

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NO_LABEL, NYU50
from roomsense.pipeline.scan_surface import ScanSurface
from roomsense.room.carving import carve
from roomsense.room.depth_map import DepthMap
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.scene.kinds import KINDS, kinds_of
from roomsense.segmenters.models import load_model
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.synthetic.homes.catalogue import Catalogue
from roomsense.synthetic.homes.floor_plan import HomeRoom
from roomsense.synthetic.homes.generate import generate_home
from roomsense.synthetic.homes.home import Home
from roomsense.synthetic.homes.rendering import Lighting, photograph
from roomsense.synthetic.homes.scanning import headset_mesh
from roomsense.synthetic.homes.things import true_things
from roomsense.synthetic.homes.viewpoints import scanning_cameras, sweeping_cameras
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.sensors import Sensor, degrade
from roomsense.synthetic.truth import TrueBox, true_boxes

_KINDS = kinds_of(NYU50)
_OTHER, _FLOOR = KINDS.index("other"), KINDS.index("floor")
_KIND_OF_LABEL = np.full(NO_LABEL + 1, NO_LABEL, np.uint8)
_KIND_OF_LABEL[: len(NYU50)] = _KINDS.of_class
_CUPBOARDS = ("storage", "counter")
_TAKEN_IN = (
    "sofa",
    "bed",
    "shelf",
    "storage",
    "counter",
)  # What lies inside these is part of them.
_ASTRAY, _MARGIN = 0.1, 0.08  # metres from a true surface, and from a true box


class RoomExample(NamedTuple):
    points: Floats
    toward: Floats
    shares: Bytes
    grounds: Floats
    kinds: Bytes  # NO_LABEL where it is not known
    owners: Array  # each voxel's row in `boxes`, or -1
    boxes: Floats  # centre, size and yaw; there are none for a real frame


def home_examples(catalogue: Catalogue, rng: Generator) -> Iterator[RoomExample]:
    """One example for each room of a new home."""
    home = generate_home(catalogue, int(rng.integers(1000, 1 << 30)))
    things = true_things(home)
    for room in home.rooms:
        if room.kind not in ("bathroom", "hall") or rng.random() < 0.6:
            is_scanned = rng.random() < (0.2 if room.kind == "kitchen" else 0.5)
            seen = (_scanned if is_scanned else _walked)(home, room, rng)
            yield _with_owners(seen._replace(grounds=home.floor_at(seen.points[:, 0])), things)


def box_room_example(rng: Generator) -> RoomExample:
    """A room whose furniture is made of boxes, as in the demo."""
    room = generate_room(int(rng.integers(1000, 1 << 30)))
    views = list(walk(room, 24, (128, 96)))[: rng.integers(10, 40)]
    return _with_owners(_fused(views, rng), true_boxes(room))


def frame_example(view: Example, classes: tuple[str, ...]) -> RoomExample:
    """A real frame. It has no boxes, but shows what real things of each kind look like."""
    readings = decode(view.frame)
    kept = grid_subset(readings.cloud.points, VOXEL).kept
    cloud = readings.cloud.take(kept)
    kind_of = np.full(NO_LABEL + 1, NO_LABEL, np.uint8)
    kind_of[: len(classes)] = kinds_of(classes).of_class
    kinds = kind_of[view.labels.take(readings.indices[kept])]
    floor = cloud.points[kinds == _FLOOR, 2]
    ground = np.median(floor) if len(floor) > 50 else np.nan
    toward = -cloud.points / np.linalg.norm(cloud.points, axis=1, keepdims=True)
    shares = _shares(load_model("sparse").without_image.segment(cloud.colored()))
    return _unowned(cloud.points, toward, shares, kinds)._replace(
        grounds=np.full(len(kept), ground)
    )


def _walked(home: Home, room: HomeRoom, rng: Generator) -> RoomExample:
    cameras = sweeping_cameras(room, rng)
    lighting = Lighting.draw(rng, cameras[0].pose[:3, 3])
    return _fused([photograph(home, camera, lighting) for camera in cameras], rng)


def _fused(views: Sequence[Example], rng: Generator) -> RoomExample:
    """Through a noisy sensor and `sparse`, into a memory."""
    model, room = load_model("sparse").without_image, Room(NYU50, "z", 400_000)
    sensor = Sensor(128, rng.uniform(1, 2.5), rng.uniform(0, 0.005), 0, waves=rng.uniform(0, 0.008))
    shake, has_color = rng.uniform(0, 0.02), rng.random() < 0.6
    for view in views:
        frame = degrade(view, rng, sensor).frame
        camera = _shaken(frame, rng.normal(0, shake, 3) * (1, 1, 0.5))
        readings = decode(replace(frame, camera=camera, image=frame.image if has_color else None))
        if len(readings.cloud):
            placement = readings.to_world
            recall = room.recall(readings.cloud.points, placement, room.label_set)
            grid = grid_subset(readings.cloud.points, model.cell)
            probabilities = model.segment(readings.cloud.take(grid.kept).colored(), model.cell)
            room.fuse(recall, placement[:3, 3].astype(np.float32), probabilities, grid.cell_of, 1)
            carve(room.field, DepthMap.of(readings, camera), placement)
    columns = room.columns("points", "toward", "evidence")
    # These walks have a tenth of a real one's frames, so less weight is asked of them.
    distances, _, weights = room.field.sample(columns["points"])
    is_kept = (weights > rng.uniform(0.01, 0.1)) & (np.abs(distances) < rng.uniform(0.04, 0.06))
    points, toward, evidence = (column[is_kept] for column in columns.values())
    return _unowned(points, toward, _KINDS.shares(evidence), _true_kinds(points, views))


def _shaken(frame: Frame, shift: Array) -> Camera:
    assert frame.camera is not None
    pose = frame.camera.pose.copy()
    pose[:3, 3] += shift
    return replace(frame.camera, pose=pose)


def _scanned(home: Home, room: HomeRoom, rng: Generator) -> RoomExample:
    cameras = [c for _ in range(rng.integers(1, 4)) for c in scanning_cameras(room, rng)]
    lighting = Lighting.draw(rng, cameras[0].pose[:3, 3])
    mesh = headset_mesh(home, room, [photograph(home, c, lighting) for c in cameras], rng)
    if rng.random() < 0.3:
        return _fused(_views_of(mesh, sweeping_cameras(room, rng)), rng)
    readings = decode(mesh.frame)
    kept = grid_subset(readings.world_points().astype(np.float32), VOXEL).kept
    points = readings.world_points()[kept].astype(np.float32)
    eyes = np.array([camera.pose[:3, 3] for camera in cameras], np.float32)
    toward = eyes[KDTree(eyes[: rng.integers(2, 12)]).query(points)[1]] - points
    toward /= np.linalg.norm(toward, axis=1, keepdims=True)
    shares = _shares(load_model("sparse").without_image.segment(readings.cloud.take(kept)))
    kinds = _KIND_OF_LABEL[mesh.labels[readings.indices[kept]]]
    return _unowned(points, toward, shares, kinds)


def _views_of(mesh: Example, cameras: list[Camera]) -> list[Example]:
    """A walk through a scan, whose furniture is rounder than any model's."""
    surface, views = ScanSurface(np.asarray(mesh.frame.points, np.float32), None), []
    for camera in cameras:
        frame, discs = surface.view(camera)
        labels = np.where(discs < 0, np.uint8(NO_LABEL), mesh.labels[surface.kept[discs]])
        views.append(Example(frame, labels))
    return views


def _shares(probabilities: Floats) -> Bytes:
    return _KINDS.shares((255 * probabilities + 0.5).astype(np.uint8))


def _unowned(points: Floats, toward: Floats, shares: Bytes, kinds: Bytes) -> RoomExample:
    owners, grounds = np.full(len(points), -1, np.int16), np.zeros(len(points), np.float32)
    return RoomExample(points, toward, shares, grounds, kinds, owners, np.empty((0, 7), np.float32))


def _true_kinds(points: Floats, views: Sequence[Example]) -> Bytes:
    readings = [decode(view.frame) for view in views]
    truth = np.concatenate([each.world_points() for each in readings], dtype=np.float32)
    labels = np.concatenate(
        [v.labels.take(r.indices) for v, r in zip(views, readings, strict=True)]
    )
    kept = grid_subset(truth, 0.03).kept
    distances, nearest = KDTree(truth[kept]).query(points)
    return np.where(distances < _ASTRAY, _KIND_OF_LABEL[labels[kept[nearest]]], np.uint8(_OTHER))


def _with_owners(example: RoomExample, things: Sequence[TrueBox]) -> RoomExample:
    """Give each voxel to the true box that it lies deepest in, among those of its kind."""
    kinds, best = example.kinds.copy(), np.full(len(example.points), _MARGIN)
    for index, thing in enumerate(things):
        kind = _KIND_OF_LABEL[NYU50.index(thing.name)]
        outside = np.abs((example.points - thing.centre) @ yaw_rotation(thing.yaw)) - thing.size / 2
        (near,) = np.nonzero(np.maximum(np.maximum(*outside.T[:2]), outside[:, 2]) < _MARGIN)
        outside, own = outside[near].max(axis=1), example.kinds[near]
        fits = _is_alike(own, KINDS[kind])
        is_inside = (own == NO_LABEL) | ((own == _OTHER) & (KINDS[kind] in _TAKEN_IN))
        cost = np.where(fits, outside, np.where(is_inside & (outside < 0), _MARGIN / 2, np.inf))
        is_won = cost < best[near]
        won = near[is_won]
        best[won], kinds[won], example.owners[won] = cost[is_won], kind, index
    boxes = np.array([(*thing.centre, *thing.size, thing.yaw) for thing in things], np.float32)
    return example._replace(kinds=kinds, boxes=boxes.reshape(-1, 7))


def _is_alike(kinds: Bytes, name: str) -> Array:
    """Whether a surface of each kind can be part of a thing of this name."""
    parts = {"counter": _CUPBOARDS, "oven": ("stove", "counter"), "dishwasher": ("counter",)}
    return np.isin(kinds, [KINDS.index(part) for part in (name, *parts.get(name, ()))])
