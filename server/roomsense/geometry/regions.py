"""Voxels gathered into regions, through a table of their 27 neighbours."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Indices


@kernel
def connected(neighbours: Indices) -> Indices:
    """For each cell, a number that it shares with just the cells that it is connected with."""
    first = np.zeros(len(neighbours) + 1, np.int32)  # Numbers start at 1, so 0 means not reached.
    first[-1] = 1
    stack = np.empty(len(neighbours) + 1, np.int32)
    for seed in range(len(neighbours)):
        if first[seed]:
            continue
        stack[0], first[seed], waiting = seed, seed + 1, 1
        while waiting:
            waiting -= 1
            i = stack[waiting]
            for k in range(27):
                j = np.uint32(neighbours[i, k])
                if not first[j]:
                    stack[waiting], first[j] = j, seed + 1
                    waiting += 1
    return first[:-1]
