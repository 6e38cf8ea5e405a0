"""Doors, windows, pictures and other flat things, found by their frames or else by their labels."""

from collections.abc import Iterator

import numpy as np

from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Box
from roomsense.scene.boxes import stored_box
from roomsense.scene.fitting import TurnedBox, best_yaw
from roomsense.scene.hidden_sides import DEEPEST_CABINET
from roomsense.scene.storey import Storey
from roomsense.scene.walls import Wall
from roomsense.support.arrays import Array, Floats

_LEAST_SIZE = {
    "door": (0.5, 1.2), "window": (0.4, 0.4), "curtain": (0.3, 0.8), "picture": (0.22, 0.22),
    "television": (0.35, 0.25),
}  # fmt: skip
_LEAST_FILL, _LEAST_SHARE, _LEAST_FRAMED_SHARE = 0.3, 0.55, 0.15
_THICKEST, _DEEPEST_FRAME, _FARTHEST_WALL = 0.35, 0.12, 1.0
_DOOR_WIDTHS, _DOOR_HEIGHTS, _LOWEST_SILL = (0.65, 1.25), (1.9, 2.3), 0.7

_Panel = tuple[TurnedBox, Array, int]  # a box, its voxels and its kind


def find_panels(storey: Storey, walls: list[Wall]) -> list[Box]:
    """Find the flat objects, and claim those of their voxels that no wall has claimed."""
    voxels, boxes = storey.voxels, []
    is_used = np.zeros_like(voxels.is_unclaimed)
    framed = [panel for wall in walls for panel in _framed(storey, wall)]
    for box, members, kind in [*framed, *_labelled(storey, walls)]:
        name = voxels.kinds.names[kind]
        width, height = _LEAST_SIZE[name]
        if box.size[:2].max() < width or box.size[2] < height:
            continue
        if name == "door" and storey.floor:
            if not box.low[2] < storey.floor.height + 1 < box.high[2]:
                continue
            box.low[2] = storey.floor.height
        if is_used.take(members).mean() < 0.25:
            box.thicken(VOXEL)
            is_used[storey.within(box.grown(VOXEL, box.low[2], box.high[2]))] = True
            voxels.is_unclaimed[members] = False
            boxes.append(stored_box(box, voxels, members, kind))
    return boxes


def _framed(storey: Storey, wall: Wall) -> Iterator[_Panel]:
    """Rectangles that stand out from a wall by more than its noise."""
    voxels, kinds = storey.voxels, storey.voxels.kinds
    slab = wall.slab(-max(wall.noise_margin, 0.02), _DEEPEST_FRAME)
    raised = storey.within(slab.grown(0, wall.low[2] + 0.08, wall.high[2] - 0.08))
    raised = raised[voxels.share(raised, kinds.is_furniture) < 0.7]
    for members in voxels.clusters(raised, (VOXEL, VOXEL, VOXEL), 25):
        points = voxels.points.take(members, 0)
        box = TurnedBox.around(points, wall.yaw)
        if not _is_rectangle(box, points):
            continue
        box.low[1] = wall.low[1]
        deeper = box.grown(VOXEL, box.low[2], box.high[2] + VOXEL)
        deeper.low[1], deeper.high[1] = wall.low[1] + _DEEPEST_FRAME * np.array([1, 2])
        if len(storey.within(deeper)) * VOXEL > box.size[0] + box.size[2]:
            continue  # This rectangle is the line along which a cupboard meets the wall.
        bottom, top = storey.above_floor(box.low[2]), storey.above_floor(box.high[2])
        is_door = _DOOR_WIDTHS[0] < box.size[0] < _DOOR_WIDTHS[1] and bottom < _LOWEST_SILL
        inside = storey.within(box.grown(0.03, box.low[2], box.high[2]))
        votes = voxels.mean_shares(inside) * kinds.among(*_LEAST_SIZE)
        is_filled = len(members) * VOXEL**2 > 0.8 * box.size[::2].prod()
        hung = "picture" if is_filled else "window"
        if is_door and "door" in kinds and _DOOR_HEIGHTS[0] < top < _DOOR_HEIGHTS[1]:
            yield box, inside, kinds["door"]
        elif bottom > _LOWEST_SILL and hung in kinds and votes.max() < _LEAST_SHARE:
            yield box, inside, kinds[hung]
        elif votes.max() > _LEAST_FRAMED_SHARE:
            yield box, inside, int(votes.argmax())


def _is_rectangle(box: TurnedBox, points: Floats) -> bool:
    """Whether the points run straight along both sides and the top."""
    x, _, z = (box.local(points) - box.low).T
    width, _, height = box.size
    edges = (z[x < 0.06], height), (z[x > width - 0.06], height), (x[z > height - 0.06], width)
    return all(len(set(along // VOXEL)) * VOXEL > 0.75 * length for along, length in edges)


def _labelled(storey: Storey, walls: list[Wall]) -> Iterator[_Panel]:
    """Flat clusters of voxels that are labelled as a door, a window or the like."""
    voxels = storey.voxels
    chosen = np.flatnonzero(voxels.kinds.among(*_LEAST_SIZE)[voxels.kind] & storey.is_here)
    for members in voxels.clusters(chosen, (0.07, 0.07, 0.1), 20, voxels.kind.take(chosen)):
        kind, points = int(voxels.kind[members[0]]), voxels.points.take(members, 0)
        if voxels.mean_shares(members)[kind] < _LEAST_SHARE:
            continue
        parts, is_left = [], np.ones(len(members), bool)
        x, y, _ = points.mean(axis=0).tolist()
        near = [wall for wall in walls if abs(wall.along_and_ahead(x, y)[1]) < _FARTHEST_WALL]
        for wall in near:  # Two panels may meet in a corner.
            is_on = is_left & wall.slab(0.3, 0.15).holds(points)
            if is_on.sum() > 0.3 * len(members) and _is_along(points[is_on], wall):
                parts.append((members[is_on], wall.yaw))
                is_left &= ~is_on
        if not parts and (kind == voxels.kinds["television"] or not _is_front(points, near)):
            parts = [(members, best_yaw(points, storey.yaw))]
        for part, yaw in parts:
            box = _flat(voxels.points.take(part, 0), yaw)
            thickness, width = sorted(box.size[:2])
            if thickness < _THICKEST and len(part) * VOXEL**2 > _LEAST_FILL * width * box.size[2]:
                yield box, part, kind


def _is_along(points: Floats, wall: Wall) -> bool:
    along, across, _ = wall.local(points).std(axis=0)
    return bool(along > 1.5 * across)


def _is_front(points: Floats, walls: list[Wall]) -> bool:
    """Whether the points are a cupboard's front, which models often label door or picture."""
    return any(
        wall.slab(-0.25, DEEPEST_CABINET).holds(points).mean() > 0.5 and _is_along(points, wall)
        for wall in walls
    )


def _flat(points: Floats, yaw: float) -> TurnedBox:
    """The box around the points, with more strays left out across its thin side."""
    box, core = TurnedBox.around(points, yaw), TurnedBox.around(points, yaw, 0.08)
    thin = int(core.size[:2].argmin())
    box.low[thin], box.high[thin] = core.low[thin], core.high[thin]
    return box
