"""A folder of examples. They are made once, since making one takes longer than learning from it."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from tqdm import tqdm

from roomsense.formats.dataset import Dataset
from roomsense.support.atomic import replacing
from roomsense.support.machine import cores
from roomsense.support.threads import expect_competition
from roomsense.synthetic.homes.catalogue import open_catalogue
from roomsense.training.grouping.examples import (
    RoomExample,
    box_room_example,
    frame_example,
    home_examples,
)

_HOMES_A_BOX_ROOM, _LEAST_VOXELS = 6, 500
_catalogue = cache(open_catalogue)


def collect(
    folder: Path, furniture: Path, homes: int, frames: Dataset, seed: int
) -> tuple[list[Path], list[Path]]:
    """The files of generated rooms and of real frames. Those that are there already are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [n for n in range(homes) if not (folder / f"room-{seed}-{n}-0.pickle").exists()]
    real = [folder / f"frame-{number}.pickle" for number in range(len(frames))]
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        made = pool.map(partial(_make_home, folder, furniture, seed), missing)
        for path, read in zip(real, frames.readers, strict=True):
            if not path.exists():
                _save(frame_example(read(), frames.classes), path)
        list(tqdm(made, "making homes", len(missing), mininterval=2))
    rooms = sorted(folder.glob(f"room-{seed}-*.pickle"))
    return [path for path in rooms if int(path.stem.split("-")[2]) < homes], real


def load_example(path: Path) -> RoomExample:
    """Only for files that `collect` made, since a pickle can hold code."""
    return RoomExample._make(pickle.loads(path.read_bytes()))


def _make_home(folder: Path, furniture: Path, seed: int, number: int) -> None:
    expect_competition(60)  # Each process has one core.
    rng = np.random.default_rng([seed, number])
    examples = [
        each
        for each in home_examples(_catalogue(furniture), rng)
        if len(each.points) > _LEAST_VOXELS
    ]
    if number % _HOMES_A_BOX_ROOM == 0 or not examples:
        examples.append(box_room_example(rng))
    for index in reversed(range(len(examples))):  # The first is saved last, to mark the home done.
        _save(examples[index], folder / f"room-{seed}-{number}-{index}.pickle")


def _save(example: RoomExample, path: Path) -> None:
    halved = {name: getattr(example, name).astype(np.float16) for name in ("toward", "grounds")}
    with replacing(path) as file:
        pickle.dump(tuple(example._replace(**halved)), file)
