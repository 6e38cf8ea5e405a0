"""Profiles to learn from. They are made once, since that takes longer than learning from them."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from roomsense.formats.datasets import open_dataset
from roomsense.geometry.directions import axes_around, surface_normals
from roomsense.geometry.profile import height_profile
from roomsense.support.arrays import Array, Floats
from roomsense.support.atomic import replacing
from roomsense.support.machine import cores
from roomsense.support.threads import expect_competition
from roomsense.synthetic.homes.catalogue import open_catalogue
from roomsense.training.upright.clouds import cloud_of, generated_clouds
from roomsense.training.upright.variations import turned, varied

WAYS = 0, 1, 2, 2  # as for `turned`. An example has a profile for each, and then a shrunk one.
_HOMES_A_FILE, _VARIANTS, _REAL_A_FILE = 10, 5, 50
_catalogue = cache(open_catalogue)


def collect(folder: Path, furniture: Path, nyuv2: Path, homes: int) -> Array:
    """Examples x 5 x channels x heights. Files that are in the folder already are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.npz" for number in range(homes // _HOMES_A_FILE)]
    missing = [path for path in paths if not path.exists()]
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        made = pool.map(partial(_make_file, furniture, nyuv2), missing)
        list(tqdm(made, "making examples", len(missing), mininterval=2))
    return np.concatenate([np.load(path)["profiles"] for path in paths])


def _make_file(furniture: Path, nyuv2: Path, path: Path) -> None:
    expect_competition(600)  # Each process has one core.
    rng, frames = np.random.default_rng(int(path.stem)), _real_frames(nyuv2)
    rooms = [c for _ in range(_HOMES_A_FILE) for c in generated_clouds(_catalogue(furniture), rng)]
    clouds = [varied(room, True, rng) for room in rooms * _VARIANTS if len(room) > 1000]
    clouds += [varied(frames[n], False, rng) for n in rng.integers(len(frames), size=_REAL_A_FILE)]
    with replacing(path) as file:
        np.savez_compressed(
            file, profiles=np.array([example_of(c, rng) for c in clouds], np.float16)
        )


def example_of(cloud: Floats, rng: Generator) -> list[Floats]:
    scale = np.float32(rng.uniform(0.22, 0.45) if rng.random() < 0.8 else rng.uniform(0.08, 0.22))
    poses = [turned(cloud, way, rng) for way in WAYS]
    return [height_profile(each) for each in (*poses, scale * poses[rng.integers(len(WAYS))])]


@cache
def _real_frames(nyuv2: Path) -> list[Floats]:
    """Each is turned square to its walls, as a scan is before it is judged."""
    clouds = [cloud_of(each.frame) for each in open_dataset(nyuv2, "train", "train")]
    return [points @ axes_around(surface_normals(points), np.eye(3)[2]).T for points in clouds]
