"""Upright boxes and lines, against brute force."""

import numpy as np
import pytest

from roomsense.geometry.cuboid import Cuboid, overlaps
from roomsense.geometry.lines import find_lines


@pytest.mark.parametrize("seed", range(8))
def test_overlaps_agree_with_counting_points(seed):
    rng = np.random.default_rng(seed)
    given = [
        (rng.uniform(-0.3, 0.3, 3), rng.uniform(0.4, 1.4, 3), rng.uniform(-4, 4)) for _ in range(2)
    ]
    points, inside = rng.uniform(-1.3, 1.3, (300_000, 3)), []
    for centre, size, yaw in given:
        x, y, z = (points - centre).T
        local = x * np.cos(yaw) + y * np.sin(yaw), y * np.cos(yaw) - x * np.sin(yaw), z
        inside.append((size / 2 > np.abs(local).T).all(axis=1))
    a, b = (Cuboid.at(*each) for each in given)
    counted = np.logical_and(*inside).sum() / np.logical_or(*inside).sum()
    assert overlaps([a], [b.nearest_to_yaw(0)]).item() == pytest.approx(counted, abs=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_each_side_of_a_polygon_is_one_line(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 4 + seed % 4)[:-1] + rng.uniform(0, 7)
    rows = []
    for angle in angles:
        normal, along = (
            np.array([np.cos(angle), np.sin(angle)]),
            np.array([-np.sin(angle), np.cos(angle)]),
        )
        points = np.arange(-1, 1, 0.1)[:, None] * along - 2 * normal + rng.normal(0, 0.01, (20, 2))
        turned = angle + rng.normal(0, 0.08, 20)
        rows.append(np.column_stack([points, np.cos(turned), np.sin(turned)]))
    line_of, normals = find_lines(np.concatenate(rows), np.ones(20 * len(angles)), 3.0)
    assert len(normals) == len(angles) and (line_of.reshape(-1, 20) == line_of[::20, None]).all()
    assert np.allclose(
        normals[line_of[::20]], np.column_stack([np.cos(angles), np.sin(angles)]), atol=0.03
    )
