"""A folder of examples. They are made once, since making one takes longer than learning from it."""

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

_HOMES_A_BOX_ROOM = 6
_catalogue = cache(open_catalogue)


def collect(
    folder: Path, furniture: Path, homes: int, frames: Dataset, seed: int
) -> tuple[list[Path], list[Path]]:
    """The files of generated rooms and of real frames. Those that are there already are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [n for n in range(homes) if not (folder / f"room-{seed}-{n}-0.npz").exists()]
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        made = pool.map(partial(_make_home, folder, furniture, seed), missing)
        list(tqdm(made, "making homes", len(missing), mininterval=2))
    real = [folder / f"frame-{number}.npz" for number in range(len(frames))]
    for number, path in enumerate(real):
        if not path.exists():
            _save(frame_example(frames.readers[number](), frames.classes), path)
    rooms = [path for n in range(homes) for path in sorted(folder.glob(f"room-{seed}-{n}-*.npz"))]
    return rooms, real


def load_example(path: Path) -> RoomExample:
    with np.load(path) as stored:
        return RoomExample(**stored)


def _make_home(folder: Path, furniture: Path, seed: int, number: int) -> None:
    expect_competition(60)  # Each process has one core.
    rng = np.random.default_rng([seed, number])
    examples = list(home_examples(_catalogue(furniture), rng))
    if number % _HOMES_A_BOX_ROOM == 0 or not examples:
        examples.append(box_room_example(rng))
    for index in reversed(range(len(examples))):  # The first is saved last, to mark the home done.
        _save(examples[index], folder / f"room-{seed}-{number}-{index}.npz")


def _save(example: RoomExample, path: Path) -> None:
    halved = {name: getattr(example, name).astype(np.float16) for name in ("toward", "grounds")}
    with replacing(path) as file:
        np.savez(file, **example._replace(**halved)._asdict())
