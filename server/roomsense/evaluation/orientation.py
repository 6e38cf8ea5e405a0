"""How often up is found in real rooms: python -m roomsense.evaluation.orientation DATA"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from roomsense.formats.datasets import open_dataset
from roomsense.formats.orientation import orient
from roomsense.frames.decode import decode
from roomsense.frames.orientation import AXES, Orientation
from roomsense.geometry.rotations import TO_Z_UP, quaternion_rotation, yaw_rotation
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError
from roomsense.support.terminal import format_table

OUTCOMES = ("right", "refused", "wrong")
_MOST_TILT, _RIGHT = np.radians(30), np.cos(np.radians(5))


def _slice(points: Array, rng: Generator) -> Array:
    heights = points[:, 2] - np.percentile(points[:, 2], 1)
    return points[(heights > 0.3) & (heights < 2.1)]


def _half(points: Array, rng: Generator) -> Array:
    along = points[:, rng.integers(2)] * rng.choice((-1, 1))
    return points[along < np.median(along)]


CROPS: dict[str, Callable[[Array, Generator], Array]] = {
    "whole": lambda points, _: points,
    "0.3 to 2.1 m": _slice,
    "half": _half,
}


def turn_to(axis: str, is_tilted: bool, rng: Generator) -> Array:
    """A rotation that takes z to this axis. Without a tilt, walls stay along the other axes."""
    turn = Orientation.level(axis).rotation.T
    if not is_tilted:
        return turn
    heading, tilt = rng.uniform(0, 2 * np.pi), rng.uniform(0, _MOST_TILT)
    pivot = np.sin(tilt / 2) * np.array([np.cos(heading), np.sin(heading), 0])
    return turn @ quaternion_rotation([*pivot, np.cos(tilt / 2)]) @ yaw_rotation(rng.uniform(0, 7))


def outcome(points: Array, turn: Array) -> str:
    try:
        found = orient(points @ turn.T)
    except InputError:
        return "refused"
    return "right" if found.direction @ turn[:, 2] > _RIGHT and found.unit[0] == 1 else "wrong"


def count_outcomes(rooms: Iterable[Array], crop: str, is_tilted: bool, seed: int) -> Counter[str]:
    """Each room has z up, and is turned to each of the six axes."""
    rng = np.random.default_rng(seed)
    return Counter(
        outcome(CROPS[crop](room, rng), turn_to(axis, is_tilted, rng))
        for room in rooms
        for axis in AXES
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a dataset of rooms or frames")
    parser.add_argument("--split")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    frames = [each.frame for each in open_dataset(options.data, options.split, "test")]
    rooms = [decode(frame).world_points() @ TO_Z_UP[frame.up].T for frame in frames]
    rows: list[tuple[object, ...]] = [("", *OUTCOMES)]
    for crop in CROPS:
        for way, is_tilted in ("level", False), ("tilted", True):
            counts = count_outcomes(rooms, crop, is_tilted, options.seed)
            rows.append((f"{crop}, {way}", *(counts[each] for each in OUTCOMES)))
    print(format_table(rows))


if __name__ == "__main__":
    main()
