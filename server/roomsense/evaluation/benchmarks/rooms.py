"""Locating and the mesh beside Open3D's. These times are CPU time, summed over all threads."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from roomsense.evaluation.benchmarks.rows import Row, optional
from roomsense.evaluation.maps.visits import VisitOutcome, visits_from
from roomsense.evaluation.maps.walks import Walk, lap_of, pose_error, scanned
from roomsense.frames.decode import Readings, decode
from roomsense.frames.frame import Frame
from roomsense.geometry.rotations import level_motion, random_origin
from roomsense.room.carving import carve
from roomsense.room.depth_map import DepthMap
from roomsense.room.field import DistanceField
from roomsense.room.locating import Comparison
from roomsense.room.match import Match
from roomsense.room.merging import merge
from roomsense.room.mesh import whole_mesh
from roomsense.room.room import DEFAULT_VOXELS, Room
from roomsense.segmenters.models import Model, load_model
from roomsense.support.arrays import Array
from roomsense.synthetic.room import generate_room

PEER = "roomsense.evaluation.benchmarks.open3d_rooms"
_VISITS, _SIZES = 12, (250_000, 500_000, DEFAULT_VOXELS)
_HELD_OUT = 5  # One frame in this many is left out of the mesh.


def rooms(walk: Walk, most_voxels: int = DEFAULT_VOXELS) -> Iterator[Row]:
    """The room is scanned by the whole walk, without the frames that visit it."""
    model, rng = load_model("sparse"), np.random.default_rng(0)
    peer = optional(PEER)
    kept = [frame for number, frame in enumerate(walk.frames) if number % _HELD_OUT]
    left_out = Walk(walk.name, walk.times[::_HELD_OUT], walk.frames[::_HELD_OUT])
    room = scanned(model, kept)
    visits = scan_visits(model, room, visits_from(left_out, _VISITS), np.eye(4), rng)
    yield _mesh(walk.name, room, kept, left_out, peer)
    yield locating_row(walk.name, room, visits, peer)
    neighbours = _neighbours(model)
    for size in (size for size in _SIZES if len(room) < size <= most_voxels):
        while len(room) < 0.96 * size:
            neighbour, pose = next(neighbours)
            merge(neighbour, room, pose)
        yield locating_row(f"{walk.name} among generated rooms", room, visits)


def scan_visits(
    model: Model, room: Room, parts: Iterable[Walk], to_room: Array, rng: np.random.Generator
) -> list[tuple[Room, Array, Array]]:
    """Each part in a memory of its own: that memory, its last camera, and its true pose."""
    visits = []
    for part in parts:
        frames = part.moved(world := random_origin(rng, part.up)).frames
        visit, camera = scanned(model, frames), frames[-1].camera
        assert camera is not None
        truth = room.from_world @ to_room @ np.linalg.inv(visit.from_world @ world)
        visits.append((visit, visit.from_world[:3] @ camera.pose[:, 3], truth))
    return visits


def _timed[Value](call: Callable[[], Value]) -> tuple[Value, float]:
    started = time.process_time()
    return call(), 1000 * (time.process_time() - started)


def locating_row(
    name: str, room: Room, visits: list[tuple[Room, Array, Array]], peer: Any = False
) -> Row:
    """`peer` is None where Open3D is not installed, and False where it takes no part."""

    def ours(visit: Room, eye: Array) -> Array | None:
        found = Comparison(visit, eye, room).search()
        return found.pose if isinstance(found, Match) else None

    contestants = {"ours": [partial(ours, visit, eye) for visit, eye, _ in visits]}
    if peer:
        features = peer.features(room.snapshot())
        contestants["theirs"] = [
            partial(peer.register, each[0].snapshot(), features) for each in visits
        ]
    times, details = {}, {}
    for who, calls in contestants.items():
        calls[0]()
        poses, milliseconds = zip(*map(_timed, calls), strict=True)
        right = sum(
            pose is not None and VisitOutcome(0, *pose_error(pose, truth, eye)).is_right
            for pose, (_, eye, truth) in zip(poses, visits, strict=True)
        )
        times[who], details[who] = float(np.median(milliseconds)), f"{right} of {len(visits)}"
    against = None if peer is False else "Open3D"
    return Row(
        name,
        f"locate in {len(room):,} voxels",
        times["ours"],
        against,
        times.get("theirs"),
        details=details,
    )


def _mesh(name: str, room: Room, frames: list[Frame], left_out: Walk, peer: Any) -> Row:
    """Each frame is timed, though a stream adds only one in three while its camera is slow."""

    def ours(frame: Frame, readings: Readings) -> None:
        assert frame.camera is not None
        carve(field, DepthMap.of(readings, frame.camera), room.from_world @ readings.to_world)

    field = DistanceField(DEFAULT_VOXELS)
    ours_ms = float(np.mean([_timed(partial(ours, frame, decode(frame)))[1] for frame in frames]))
    if not peer:
        return Row(name, "add a frame's shape", ours_ms, "Open3D")
    tsdf, mesh = peer.Tsdf(), whole_mesh(room, room.label_set)
    peer_ms = float(np.mean([_timed(partial(tsdf.add, tsdf.inputs(each)))[1] for each in frames]))
    points = np.concatenate([decode(frame).world_points()[::37] for frame in left_out.frames])
    details = {
        who: f"{100 * np.median(peer.distances_to_mesh(*surface, points)):.2f} cm"
        for who, surface in (("ours", (mesh.vertices, mesh.triangles)), ("theirs", tsdf.mesh()))
    }
    return Row(name, "add a frame's shape", ours_ms, "Open3D", peer_ms, details=details)


def _neighbours(model: Model) -> Iterator[tuple[Room, Array]]:
    """Generated rooms, and poses that put them side by side, clear of the walk."""
    for seed in count():
        frames = lap_of(generate_room(seed), 30).frames
        yield scanned(model, frames), level_motion(0, (20 + 8 * (seed % 6), 6.5 * (seed // 6), 0))
