"""Class evidence of every quality, so that one grouping network serves any model."""

import numpy as np
from numpy.random import Generator

from roomsense.labels import NO_LABEL
from roomsense.scene.cells import NORMAL, SHARES, Cells
from roomsense.scene.kinds import KINDS
from roomsense.support.arrays import Array, Bytes, Floats

# Models mistake the kinds of one line for each other.
_ALIKE = (
    "wall door window picture curtain storage other",
    "table counter storage bed other",
    "chair sofa table other",
    "sofa bed chair other",
    "storage shelf counter door refrigerator wall other",
    "oven stove dishwasher washer microwave storage other",
    "television monitor picture other",
    "sink counter toilet bathtub other",
    "lamp plant person bin stairs fireplace other",
    "floor floor floor other",
    "ceiling ceiling wall",
)
_MISTAKES = [
    [KINDS.index(other) for line in _ALIKE if name in line.split() for other in line.split()]
    for name in KINDS
]
_MISTAKEN_FOR = np.array([np.resize(kinds, 60) for kinds in _MISTAKES])
_NEWER = dict.fromkeys(KINDS[KINDS.index("other") + 1 :], "other")
# What models with fewer classes call each kind: those of NYUv2's 40 and 13, and a user's own.
_FEWER_CLASSES = (
    _NEWER,
    _NEWER
    | dict.fromkeys(("counter", "shelf", "refrigerator", "washer", "bin"), "storage")
    | dict.fromkeys(("sink", "toilet", "bathtub", "lamp", "person"), "other")
    | {"door": "wall", "curtain": "window"},
    dict.fromkeys(KINDS, "other"),
)
_ONE_HOT = np.eye(len(KINDS), dtype=np.float32)
_STORAGE, _COUNTER, _OVEN, _STOVE = map(KINDS.index, ("storage", "counter", "oven", "stove"))


def as_some_model_gives(cells: Cells, kinds: Bytes, owners: Array, rng: Generator) -> Floats:
    """The cells have `sparse`'s evidence. An image model's is nearer to the true `kinds`."""
    shares = cells.features[:, SHARES]
    if has_image := rng.random() < 0.45:
        trust = rng.uniform(0.5, 1.1) + 0.2 * waves(cells.points, rng, 3)
        guesses = _guesses(cells, kinds, owners, rng.uniform(0, 0.25), rng)
    else:  # `sparse` has learned from homes like these, and errs more in real ones.
        trust = np.append(rng.random(owners.max() + 1) < rng.uniform(0, 0.35), 0)[owners]
        trust = trust * (0.8 + 0.3 * waves(cells.points, rng, 3))
        guesses = _guesses(cells, kinds, owners, 1, rng)
    trust = (np.clip(trust, 0, 1) * (kinds != NO_LABEL))[:, None]
    shares = shares + trust * (_ONE_HOT[guesses] - shares)
    if rng.random() < (0.1 if has_image else 0.4):  # A scan's labels come without the runners-up.
        shares = _ONE_HOT[shares.argmax(axis=1)] * shares.max(axis=1, keepdims=True)
    if rng.random() < 0.12:
        names = _FEWER_CLASSES[rng.choice(3, p=(0.35, 0.4, 0.25))]
        shares = shares @ _ONE_HOT[[KINDS.index(names.get(name, name)) for name in KINDS]]
    return shares


def _guesses(cells: Cells, kinds: Bytes, owners: Array, errors: float, rng: Generator) -> Array:
    """The truth, but wrong for some whole things and in some patches, and blurred at edges."""
    kinds = np.where(kinds == NO_LABEL, KINDS.index("other"), kinds)
    kinds[(kinds == _COUNTER) & (cells.features[:, NORMAL][:, 2] < 0.6)] = _STORAGE
    if rng.random() < 0.4:
        kinds[kinds == _OVEN] = _STOVE
    draws = rng.integers(60, size=owners.max() + 2)[owners]
    is_wrong = (rng.random(owners.max() + 2) < errors)[owners] & (owners >= 0)
    is_wrong |= waves(cells.points, rng, rng.uniform(1.5, 6)) > 2 - 4 * errors
    kinds = np.where(is_wrong, _MISTAKEN_FOR[kinds, draws], kinds)
    own = np.arange(len(kinds))
    neighbour = cells.levels[0].neighbours[own, rng.integers(27, size=len(kinds))]
    return kinds[np.where(neighbour < len(kinds), neighbour, own)]


def waves(points: Floats, rng: Generator, per_metre: float) -> Floats:
    """Smooth noise with a spread of about 1."""
    phases = points @ rng.normal(0, per_metre, (3, 4)).astype(np.float32)
    return np.sin(phases + rng.uniform(0, 7, 4).astype(np.float32)) @ np.full(4, 0.7, np.float32)
