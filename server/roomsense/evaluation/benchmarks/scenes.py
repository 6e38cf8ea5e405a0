"""How long a scene takes, at first and after a small change, in homes of growing size."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from roomsense.evaluation.benchmarks.rows import Row
from roomsense.evaluation.maps.walks import lap_of, scanned
from roomsense.geometry.rotations import level_motion
from roomsense.pipeline.pipeline import Pipeline
from roomsense.room.merging import merge
from roomsense.synthetic.room import generate_room

_SIZES = 0, 250_000, 950_000  # voxels
_CHAIRS, _ROOMS_A_ROW = (2, 4), 7


def scene_times(most_voxels: int) -> Iterator[Row]:
    """Chairs are taken from one room of many. A scene is asked for after each frame of a lap.

    Only the scenes that differ from the one before are counted, since the others take less.
    """
    room = generate_room(3)
    full = lap_of(room).frames
    is_kept = ~np.isin(room.pieces, _CHAIRS)
    parts = {name: getattr(room, name)[is_kept] for name in ("boxes", "labels", "colors", "pieces")}
    emptier = lap_of(replace(room, **parts)).frames
    for size in (size for size in _SIZES if size <= most_voxels):
        pipeline = Pipeline("sparse", fuse=True)
        copy = scanned(pipeline.model, full)
        for frame in full:
            pipeline.label(frame)
        home, number = pipeline.memory.view().room, 1
        while len(home) + len(copy) < size:
            row, column = divmod(number, _ROOMS_A_ROW)
            merge(copy, home, level_motion(0, (room.size + 0.15) * (column, row, 0)))
            number += 1
        scene, first = _timed_scene(pipeline)
        times = []
        for frame in emptier:
            pipeline.label(frame)
            earlier, (scene, milliseconds) = scene, _timed_scene(pipeline)
            if scene != earlier:
                times.append(milliseconds)
        details = {"slowest": f"{max(times):.0f} ms", "first scene": f"{first:.0f} ms"}
        task = f"scene after a small change, {len(home):,} voxels"
        yield Row("generated", task, float(np.median(times)), details=details)


def _timed_scene(pipeline: Pipeline) -> tuple[object, float]:
    pipeline.memory.view()  # It finishes the last frame's upkeep, which is no part of a scene.
    started = time.perf_counter()
    return pipeline.scene(), 1000 * (time.perf_counter() - started)
