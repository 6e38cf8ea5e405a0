"""Keeps a room's surfaces and objects up to date, by looking again only where it has changed."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import compress
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from roomsense.room.blocks import SIDE
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Scene
from roomsense.scene.draft import Draft
from roomsense.scene.furnishing import NEAR, Window, refurnish, touch, update_free_floor
from roomsense.scene.grouping import group
from roomsense.scene.identities import cuboid_of
from roomsense.scene.kinds import kinds_of
from roomsense.scene.observed import Observed
from roomsense.scene.rebuilding import news_between, rebuild_shell
from roomsense.scene.structure import Structure
from roomsense.scene.things import find_things
from roomsense.scene.tiles import TILE, Tile, TileCounts, area_of, corners_of, tiles_of, windows
from roomsense.support.arrays import Array, Floats
from roomsense.support.threads import let_frames_in

_BLOCK = SIDE * VOXEL
# The sides of what is worked on at once. They keep memory and time in step with the room's size.
_NETWORK_TILES, _SHELL_TILES = 32, 56
_MARGIN = 0.8  # The network is shown this much around a small change, and twice it around a large.
_NEWS = 0.15  # Walls and floors are rebuilt once this many square metres have come or gone.


class SceneFinder:
    """What is kept between two scenes of one room."""

    def __init__(self, room: Room) -> None:
        self._counts, self._cells = TileCounts(), dict[Tile, Floats]()
        self._draft = Draft(room.last_scene, kinds_of(room.classes))
        # The tiles that have changed since the last rebuild, and how much of that was news.
        self._unbuilt, self._news = np.empty(0, np.complex64), math.inf

    def update(self, observed: Observed) -> Scene:
        draft = self._draft
        if not len(tiles := self._counts.changed(observed)):
            return draft.scene()
        looked_at = [self._look(part, observed) for part in windows(tiles, _NETWORK_TILES)]
        changed = [window.changed for window in looked_at]
        self._unbuilt = np.union1d(self._unbuilt, tiles)
        if self._news > _NEWS:
            for part in windows(self._unbuilt, _SHELL_TILES):
                changed.append(rebuild_shell(draft, area_of(part), self._cells_in, observed))
            self._unbuilt, self._news = tiles[:0], 0
        for window in looked_at:
            refurnish(draft, window, observed)
            let_frames_in()
        for floor in draft.shell_in(shapely.union_all(changed), "floor"):
            update_free_floor(draft, floor, observed)
        draft.forget_oldest()
        return draft.scene()

    def _look(self, tiles: Array, observed: Observed) -> Window:
        """Run the network on these tiles, and keep what it says of their walls and floors."""
        corners = corners_of(tiles)
        changed = shapely.box(*corners.min(axis=0), *corners.max(axis=0) + TILE)
        voxels, things, cells = observed.voxels(*self._view_of(changed)), [], Structure.joined([])
        if len(voxels.points):
            grouped = group(voxels, self._draft.shell_in(changed.buffer(NEAR, 1), "floor"))
            things, cells = find_things(grouped, observed), Structure.of(grouped)
        before, after = self._keep(tiles, cells)
        if self._news <= _NEWS:
            shell = self._draft.shell_in(changed.buffer(_BLOCK, 1))
            self._news += news_between(before, after, shell)
        let_frames_in()
        return Window(changed, things)

    def _view_of(self, changed: shapely.Polygon) -> Array:
        """The corners of a rectangle around it, the whole of each object there, and a margin."""
        near = [cuboid_of(box) for box in self._draft.objects_in(changed) if box.wall is None]
        footprints = [box.footprint() for box in compress(near, touch(near, changed))]
        spots = np.vstack([shapely.get_coordinates(changed), *footprints])
        margin = min(max(_MARGIN, changed.length / 16), 2 * _MARGIN)
        corners = np.array([spots.min(axis=0) - margin, spots.max(axis=0) + margin])
        return np.rint(corners / _BLOCK) * _BLOCK

    def _keep(self, tiles: Array, cells: Structure) -> tuple[Structure, Structure]:
        """Store those of the cells that lie in these tiles. Returns what they held, and hold."""
        before = [self._cells.pop(tile) for tile in tiles.tolist() if tile in self._cells]
        own = tiles_of(cells.rows).view(np.int64)
        order = np.argsort(own, kind="stable")
        spans = (own[order].searchsorted(tiles.view(np.int64), side) for side in ("left", "right"))
        after = {
            tile: cells.rows[order[start:stop]]
            for tile, start, stop in zip(tiles.tolist(), *spans, strict=True)
            if stop > start
        }
        self._cells |= after
        return Structure.joined(before), Structure.joined(after.values())

    def _cells_in(self, area: shapely.Geometry) -> Structure:
        tiles = np.array(list(self._cells), np.complex64)
        tiles = np.sort(tiles[shapely.contains_xy(area, corners_of(tiles) + TILE / 2)])
        return Structure.joined(self._cells[tile] for tile in tiles.tolist())


_finders = WeakKeyDictionary[Room, SceneFinder]()


def current_scene(room: Room, guests: Sequence[tuple[Room, Array]] = ()) -> Scene:
    """`guests` are other rooms with their poses in this one. They count for this scene alone."""
    return room.update_scene(partial(_find, room, guests), bool(guests))


def _find(room: Room, guests: Sequence[tuple[Room, Array]]) -> Scene:
    # A finder that fails is left half changed, so the next scene starts with a new one.
    finder = _finders.pop(room, None) or SceneFinder(room)
    scene = finder.update(Observed(room, guests))
    _finders[room] = finder
    return scene
