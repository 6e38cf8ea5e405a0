"""The voxel store against dictionaries and brute force."""

import numpy as np
import pytest

from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.geometry.voxels import BIAS, BITS, KEY_STEPS
from roomsense.room.blocks import BLOCK_MASK, find_slots, slots_around
from roomsense.room.depth_map import DepthMap
from roomsense.room.grid import VoxelGrid
from roomsense.room.snapshot import VOXEL
from roomsense.room.visibility import compare_with_depth, in_view


def keys_of(cells):
    return (cells + BIAS) @ np.array([1 << 2 * BITS, 1 << BITS, 1])


@pytest.mark.parametrize("seed", range(12))
def test_the_grid_is_a_bounded_map_that_drops_the_least_recently_seen(seed):
    rng, capacity = np.random.default_rng(seed), 400
    grid, held, last_seen = VoxelGrid(capacity, 2), {}, {}
    for clock in range(1, 40):
        spread, count = rng.choice([2, 4, 30]), rng.integers(1, 500 if seed % 3 else 60)
        cells = rng.integers(-12, 12, 3) + rng.integers(-spread, spread, (count, 3))
        keys = np.unique(keys_of(cells))
        slots, is_own = grid.find(keys, clock)
        for key, slot, own, row in zip(
            keys, slots, is_own, slots_around(grid.blocks, keys, 27), strict=True
        ):
            near = {held[key + step] for step in KEY_STEPS if key + step in held}
            assert set(row[: list(row).index(0)]) == near
            assert own == (key in held)
            assert slot == held[key] if own else slot in (near or {0})
        last_seen |= dict.fromkeys(grid.voxels.keys[slots[slots > 0]] & BLOCK_MASK, clock)
        last_seen |= dict.fromkeys(keys & BLOCK_MASK, clock)
        if len(new := keys[~is_own]):
            made = grid.add(new, np.full(len(new), clock))
            old = np.array(list(held), np.int64)
            unmarked = grid.blocks._replace(seen=grid.blocks.seen.copy())
            stays = find_slots(unmarked, grid.voxels.keys, old, 0)[1]
            ages = np.array([last_seen[key & BLOCK_MASK] for key in old])
            assert ages[~stays].max(initial=0) <= ages[stays].min(initial=clock - 1)
            held = {key: held[key] for key in old[stays]} | dict(zip(new, made, strict=False))
        assert len(grid) == len(held) == len(set(held.values())) <= capacity


def test_culling_keeps_every_voxel_that_is_in_sight(views):
    cells = np.unique(np.random.default_rng(0).integers(-90, 90, (40_000, 3)), axis=0)
    grid = VoxelGrid(4 * len(cells), 1)
    slots = grid.add(keys_of(cells), np.ones(len(cells), np.int64))
    grid.voxels.points[slots] = (
        cells + np.random.default_rng(1).uniform(-0.5, 0.5, cells.shape)
    ) * VOXEL
    for view in views:
        frame = Frame(depth=view.frame.depth, camera=view.frame.camera, up="z")
        depth = DepthMap.of(decode(frame), frame.camera)
        arguments = depth.nearest, depth.seen_from(np.eye(4))
        _, points = in_view(grid.blocks, grid.block_count, grid.voxels.points, *arguments)
        everything, culled = (
            compare_with_depth(grid.voxels.points[slots], *arguments),
            compare_with_depth(points, *arguments),
        )
        assert np.bincount(culled)[1:3].tolist() == np.bincount(everything)[1:3].tolist()
        assert len(points) < len(cells) / 3
