"""Keeps a room's surfaces and objects up to date, by looking again only where it has changed."""

from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from roomsense.room.room import Room
from roomsense.room.stored_scene import Scene
from roomsense.scene.draft import Draft
from roomsense.scene.furnishing import Window, refurnish
from roomsense.scene.grouping import group
from roomsense.scene.identities import cuboid_of
from roomsense.scene.kinds import kinds_of
from roomsense.scene.observed import Observed
from roomsense.scene.rebuilding import add_free_area, rebuild_shell
from roomsense.scene.structure import COLUMNS, Structure
from roomsense.scene.things import find_things
from roomsense.scene.tiles import TILE, Tile, TileCounts, corners_of, middles_of, tiles_of, windows
from roomsense.support.arrays import Array, Floats
from roomsense.support.threads import let_frames_in

_BLOCK = 0.2
_MARGIN = 1.0  # The network is shown this much around what it is asked about.
_LONGEST = 3.0  # from an object's centre to its end


class SceneFinder:
    """What is kept between two scenes of one room."""

    def __init__(self, room: Room) -> None:
        self._counts, self._cells = TileCounts(), dict[Tile, Floats]()
        self._draft = Draft(room.last_scene, kinds_of(room.classes))

    def update(self, observed: Observed) -> Scene:
        tiles = self._counts.changed(observed)
        if len(tiles):
            looked_at = [self._look(part, observed) for part in windows(tiles)]
            low = corners_of(tiles)
            changed = shapely.coverage_union_all(shapely.box(*low.T, *corners_of(tiles + 1 + 1j).T))
            floors = rebuild_shell(self._draft, changed, self._cells_in, observed)
            for window in looked_at:
                refurnish(self._draft, window, observed)
                let_frames_in()
            for number, floor in floors:
                add_free_area(self._draft, number, floor, observed)
            self._draft.forget_oldest()
        return self._draft.scene()

    def _look(self, tiles: Array, observed: Observed) -> Window:
        """Run the network on these tiles, on the whole of each object there, and on a margin."""
        corners = corners_of(tiles)
        changed = shapely.box(*corners.min(axis=0), *corners.max(axis=0) + TILE)
        near = self._draft.objects_in(changed.buffer(_LONGEST, quad_segs=1))
        footprints = [
            shapely.Polygon(cuboid_of(box).footprint()) for box in near if box.wall is None
        ]
        bounds = shapely.total_bounds([changed, *filter(changed.intersects, footprints)])
        low = np.floor((bounds[:2] - _MARGIN) / _BLOCK + 0.5) * _BLOCK
        voxels = observed.voxels(low, np.floor((bounds[2:] + _MARGIN) / _BLOCK + 0.5) * _BLOCK)
        for tile in tiles.tolist():
            self._cells.pop(tile, None)
        if not len(voxels.points):
            return Window(changed, [])
        grouped = group(voxels, self._draft.floor_corners())
        rows = Structure.of(grouped).rows
        own = tiles_of(rows)
        order = np.argsort(own.view(np.int64), kind="stable")
        own, rows = own.view(np.int64)[order], rows[order]
        starts, stops = (own.searchsorted(tiles.view(np.int64), side) for side in ("left", "right"))
        for tile, start, stop in zip(tiles.tolist(), starts, stops, strict=True):
            if stop > start:
                self._cells[tile] = rows[start:stop].copy()
        let_frames_in()
        return Window(changed, find_things(grouped))

    def _cells_in(self, area: shapely.Geometry) -> Structure:
        tiles = np.array(list(self._cells), np.complex64)
        shapely.prepare(area)
        is_in = shapely.contains_xy(area, middles_of(tiles))
        parts = [self._cells[tile] for tile in np.sort(tiles[is_in]).tolist()]
        return Structure(np.concatenate([np.empty((0, COLUMNS), np.float32), *parts]))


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
