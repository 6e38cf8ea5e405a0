"""Cut a large cloud into overlapping tiles, so that memory does not grow with it."""

from collections.abc import Callable, Iterator

import numpy as np

from roomsense.support.arrays import Array, Floats

_MARGIN = 1.5  # Metres of context around a tile.


def tiles(
    points: Floats, parts: list[Array], fits: Callable[[Floats], bool]
) -> Iterator[tuple[Array, Array]]:
    """Cut each part into tiles that `fits` accepts.

    Yields the indices of a tile's points, and a mask of its own points. The rest are its margin.
    """
    waiting = [(part, np.ones(len(part), bool)) for part in parts]
    while waiting:
        indices, is_own = waiting.pop()
        inside = points.take(indices, axis=0)
        if is_own.sum() == 1 or fits(inside):
            yield indices, is_own
            continue
        own = inside.compress(is_own, axis=0)
        # Rooms are cut upright where they can be, so that each tile sees floor and ceiling.
        extents = np.array([np.ptp(column) for column in own.T])
        axis = np.argmax(extents * (1, 1, 0.4))
        along, cut = inside[:, axis], np.median(own[:, axis])
        cut = cut if cut > own[:, axis].min() else own[:, axis].max()
        margin = min(_MARGIN, extents[axis] / 4)
        for near, side in (
            (along < cut + margin, along < cut),
            (along >= cut - margin, along >= cut),
        ):
            waiting.append((indices[near], (is_own & side)[near]))
