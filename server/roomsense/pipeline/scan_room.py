"""A labelled scan as a room's memory, so that it has a scene and a mesh as a stream does."""

from functools import partial

import numpy as np

from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera, Frame
from roomsense.frames.result import Result
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.storeys import storeys
from roomsense.geometry.tiles import tiles
from roomsense.geometry.viewpoints import level_pose, standpoints
from roomsense.pipeline.scan_surface import ScanSurface
from roomsense.room.carving import carve
from roomsense.room.depth_map import DepthMap
from roomsense.room.room import MAX_VOXELS, Room
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats
from roomsense.support.errors import InputError
from roomsense.support.progress import report_progress
from roomsense.support.threads import on_all_cores

_SIDE = 128
_LENS = 0.45 * _SIDE, 0.45 * _SIDE, (_SIDE - 1) / 2, (_SIDE - 1) / 2  # 96 degrees each way
_LOOKS = [*((quarter * np.pi / 2, -0.2) for quarter in range(4)), (0, -np.pi / 2)]
_APART = 1.3  # metres between the places that are looked from
_MOST_TILE_VOXELS, _AT_ONCE = 120_000, 16_384


def scan_room(frame: Frame, result: Result) -> Room:
    """A scan has no cameras, so its empty space comes from views that are drawn inside it."""
    readings = decode(frame)
    points, grid = readings.cloud.points, grid_subset(readings.cloud.points, VOXEL)
    if (count := len(grid.kept)) > MAX_VOXELS // 2:
        raise InputError(
            f"a scene takes {MAX_VOXELS // 2:,} voxels at most: cut the scan", "too_large"
        )
    room = Room(result.classes, frame.up, max(2 * count, 100_000), least_blocks=count)
    room.claim(readings.origin, frame.up)
    room.origin = readings.origin
    if not count:
        return room
    sums = [np.bincount(grid.cell_of, column) for column in points.T]
    means = (np.column_stack(sums) / np.bincount(grid.cell_of)[:, None]).astype(np.float32)
    toward = np.empty_like(means)
    for rows, is_own in tiles(
        means, storeys(means[:, 2]), lambda part: len(part) <= _MOST_TILE_VOXELS
    ):
        toward[rows[is_own]] = _look_around(room, means[rows])[is_own]
        report_progress(0, len(points))  # A caller that has given up ends the work here.
    sources = readings.indices[grid.kept]
    for start in range(0, count, _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        evidence = np.zeros((len(own := sources[part]), len(result.classes)), np.uint8)
        evidence[np.arange(len(own)), result.labels.take(own)] = result.confidence.take(own)
        weights = np.ones(len(own), np.float32)
        room.absorb(
            {
                "points": means[part],
                "toward": toward[part],
                "evidence": evidence,
                "weights": weights,
            }
        )
    room.rebuild_field()
    return room


def _look_around(room: Room, points: Floats) -> Floats:
    """Carve what views of the points show. Returns the way from each to its nearest camera."""
    eyes = standpoints(points, _APART)
    if not len(eyes):
        eyes = points.mean(axis=0, keepdims=True) + np.array([0, 0, 1], np.float32)
    seen_from, best = eyes[nearest_in_tree(eyes, points)[:, 0]], np.full(len(points), np.inf)
    look = partial(_views_from, ScanSurface(points, None))
    for eye, views in zip(eyes, on_all_cores(look, list(eyes)), strict=True):
        for depth, placement, seen in views:
            carve(room.field, depth, placement)
            ranges = np.linalg.norm(points[seen] - eye, axis=1)
            is_nearer = ranges < best[seen]
            best[seen[is_nearer]], seen_from[seen[is_nearer]] = ranges[is_nearer], eye
    toward = seen_from - points
    return toward / (np.linalg.norm(toward, axis=1, keepdims=True) + np.float32(1e-6))


def _views_from(surface: ScanSurface, eye: Floats) -> list[tuple[DepthMap, Array, Array]]:
    """Each view's depth, its place in the room, and the points that it shows."""
    views = []
    for yaw, pitch in _LOOKS:
        camera = Camera(_SIDE, _SIDE, *_LENS, level_pose(eye, yaw, pitch))
        frame, discs = surface.view(camera)
        if len((readings := decode(frame)).cloud):
            seen = surface.kept[discs[discs >= 0]]
            views.append((DepthMap.of(readings, camera), readings.to_world, seen))
    return views
