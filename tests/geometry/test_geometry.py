import numpy as np
import pytest

from helpers import distances, random_cloud
from roomsense.geometry.hierarchy import hierarchy_subset
from roomsense.geometry.knn import k_nearest
from roomsense.geometry.propagate import nearest_in_grid, vote
from roomsense.geometry.simplify import grid_subset, random_subset
from roomsense.geometry.storeys import floor_drift, storeys
from roomsense.geometry.surface import local_shape
from roomsense.geometry.tiles import tiles
from roomsense.geometry.voxels import OFFSETS, build_levels
from roomsense.pipeline.slimmer import Slimmer

SEEDS = range(24)


def cells_of(points, cell):
    return np.floor(points * np.float32(1 / cell) + np.float32(0.5)).astype(int)


@pytest.mark.parametrize("seed", SEEDS)
def test_grid_keeps_one_point_of_each_cell(seed):
    points = random_cloud(seed)
    grid, cells = grid_subset(points, 0.07), cells_of(points, 0.07)
    assert len(grid.kept) == len(np.unique(cells, axis=0))
    assert np.array_equal(cells[grid.kept][grid.cell_of], cells)


def test_grid_occupies_the_same_cells_as_open3d(room):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    points = room.frame.points + np.random.default_rng(0).normal(0, 0.002, room.frame.points.shape)
    points = (points - points.min(axis=0)).astype(np.float32)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
    theirs = np.asarray(cloud.voxel_down_sample(0.0625).points)
    ours = points[grid_subset(points, 0.0625).kept]
    different = {*map(tuple, cells_of(ours, 0.0625))} ^ {*map(tuple, cells_of(theirs, 0.0625))}
    assert len(different) <= 2


@pytest.mark.parametrize("seed", SEEDS)
def test_index_tables_match_a_dictionary(seed):
    points = random_cloud(seed, 400)
    grid = grid_subset(points, 0.05)
    cells = cells_of(points[grid.kept], 0.05)
    for level in build_levels(grid.cells, 4):
        number = {tuple(cell): i for i, cell in enumerate(cells)}
        expected = [[number.get(tuple(c), len(cells)) for c in cell + OFFSETS] for cell in cells]
        assert level.neighbours.tolist() == expected
        assert np.array_equal(level.slots % 8, (cells % 2) @ (4, 2, 1))
        assert np.array_equal(level.children.ravel()[level.slots], np.arange(len(cells)))
        parents = cells[level.children.min(axis=1)] // 2
        assert np.array_equal(parents[level.slots // 8], cells // 2)
        cells = parents


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("cell", [0.01, 0.06, 0.3])
def test_grid_propagation_is_brute_force_nearest(seed, cell):
    points = random_cloud(seed)
    grid = grid_subset(points, cell)
    all_pairs = distances(points, points[grid.kept])
    found = all_pairs[np.arange(len(points)), nearest_in_grid(points, grid)]
    np.testing.assert_allclose(found, all_pairs.min(axis=1), rtol=1e-6, atol=1e-9)


def test_grid_propagation_is_exact_when_split_over_threads(room):
    points = room.frame.points.astype(np.float32)
    grid = grid_subset(points, 0.05)
    some, kept = np.arange(0, len(points), 401), points[grid.kept]
    assert np.array_equal(
        nearest_in_grid(points, grid)[some], distances(points[some], kept).argmin(1)
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("k", [3, 16, 64])
def test_k_nearest_is_brute_force(seed, k):
    points, queries = random_cloud(seed), random_cloud(seed + 6, 200)
    found, all_pairs = k_nearest(points, queries, k, 0.03), distances(queries, points)
    assert all(len(set(row)) == min(k, len(points)) for row in found.tolist())
    ours = np.sort(np.take_along_axis(all_pairs, found, axis=1))
    np.testing.assert_allclose(ours, np.sort(all_pairs)[:, :k], rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("k", [1, 2, 5, 64])
def test_votes_go_to_a_majority_of_the_nearest(k):
    kept, queries = random_cloud(6)[:40], random_cloud(12)
    labels = np.random.default_rng(0).integers(0, 3, len(kept), np.uint8)
    nearest = labels[np.argsort(distances(queries, kept))[:, :k]]
    counts = np.stack([(nearest == label).sum(axis=1) for label in range(3)], axis=1)
    won = labels[vote(kept, labels, queries, k)]
    assert np.array_equal(counts[np.arange(len(queries)), won], counts.max(axis=1))


def test_tied_votes_fall_both_ways():
    kept, queries = np.eye(3, dtype=np.float32)[:2], np.zeros((2000, 3), np.float32)
    queries[:, 0] = np.linspace(1, 3, 2000)
    assert 0.45 < vote(kept, np.uint8([0, 1]), queries, 2).mean() < 0.55


def plain_hierarchy(points, indices, size):
    centred = points[indices] - points[indices].mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred)
    if len(indices) <= size and values[0] <= 0.15 * values.sum():
        return [indices]
    side = centred @ vectors[:, 2] < 0
    return plain_hierarchy(points, indices[side], size) + plain_hierarchy(
        points, indices[~side], size
    )


@pytest.mark.parametrize("seed", [1, 6, 12, 13])
@pytest.mark.parametrize("size", [2, 10, 60])
def test_hierarchy_keeps_a_point_of_each_plainly_split_cluster(seed, size):
    points = random_cloud(seed)
    clusters = plain_hierarchy(points.astype(float), np.arange(len(points)), size)
    kept = hierarchy_subset(points, size)
    assert len(kept) == len(clusters)
    assert all(np.isin(cluster, kept).sum() == 1 for cluster in clusters)


@pytest.mark.parametrize("simplify", ["grid", "random", "hierarchy"])
@pytest.mark.parametrize("ratio", [0.02, 0.3, 0.8])
def test_each_simplifier_reaches_a_ratio(room, simplify, ratio):
    points = room.frame.points.astype(np.float32)
    kept = Slimmer(simplify, ratio=ratio).subset(points).kept
    assert len(set(kept.tolist())) == len(kept) == pytest.approx(ratio * len(points), rel=0.05)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("simplify", ["grid", "random", "hierarchy"])
def test_any_cloud_keeps_a_point_and_kept_points_keep_their_labels(seed, simplify):
    points = random_cloud(seed)
    subset = Slimmer(simplify, ratio=0.1).subset(points)
    labels = (np.arange(len(subset.kept)) % 5).astype(np.uint8)
    assert len(labels)
    assert np.array_equal(labels[subset.sources(points, labels, 3)][subset.kept], labels)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("slimmer", [Slimmer(cell=0.07), Slimmer("random", ratio=0.3)])
def test_the_same_points_are_kept_in_any_order_and_however_often_they_come(seed, slimmer):
    points = random_cloud(seed)
    again = np.random.default_rng(seed).permutation(np.concatenate([points, points[::2]]))
    first, second = (np.unique(p[slimmer.subset(p).kept], axis=0) for p in (points, again))
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_a_cells_kept_point_is_anywhere_in_it():
    points = np.random.default_rng(0).random((200_000, 3), np.float32) - np.float32(0.025)
    kept = points[grid_subset(points, 0.05).kept] / 0.05
    for offsets in (kept - kept.round()).T:
        counts, _ = np.histogram(offsets, 4, (-0.5, 0.5))
        np.testing.assert_allclose(counts / len(kept), 0.25, atol=0.02)


def test_random_thinning_has_no_pattern():
    gaps = np.diff(
        random_subset(np.float32(np.indices((60, 60, 60)).reshape(3, -1).T.copy() / 100), 0.25)
    )
    assert np.mean(gaps == 1) == pytest.approx(0.25, abs=0.01)


def test_local_shape_finds_a_tilted_planes_normal():
    points = random_cloud(6)
    points[:, 2] = 0.5 * points[:, 0]
    grid = grid_subset(points, 0.1)
    shape = local_shape(points[grid.kept], build_levels(grid.cells, 2)[0].neighbours, 0.1)
    expected = np.outer([-0.5, 0, 1], [-0.5, 0, 1])[np.triu_indices(3)] / 1.25
    np.testing.assert_allclose(np.median(shape[:, :6], axis=0), expected, atol=0.01)


def test_tiles_answer_for_every_point_once(room):
    points, answered = room.frame.points.astype(np.float32)[::5], []
    for indices, is_own in tiles(points, [np.arange(len(points))], lambda p: len(p) < 5000):
        assert len(indices) < 5000
        answered += indices[is_own].tolist()
    assert sorted(answered) == list(range(len(points)))


@pytest.mark.parametrize(("count", "slab"), [(1, 0), (2, 0.3), (3, 0.3), (2, 1.2)])
def test_stacked_rooms_are_split_at_their_floors(room, count, slab):
    points = room.frame.points.astype(np.float32)
    heights = points[grid_subset(points, 0.05).kept, 2]
    stacked = np.concatenate([heights + i * (heights.max() + slab) for i in range(count)])
    assert [len(part) for part in storeys(stacked)] == [len(heights)] * count


def test_a_sagging_floor_is_measured_and_its_furniture_is_not():
    plan = np.random.default_rng(0).uniform(0, 20, (60_000, 2))
    sag = 0.015 * plan[:, 0]
    is_seat = (np.abs(plan - 9) < 0.75).all(axis=1)
    points = np.column_stack([plan, sag + 0.35 * is_seat]).astype(np.float32)
    error = floor_drift(points) - sag
    assert np.abs(error - np.median(error)).max() < 0.05
