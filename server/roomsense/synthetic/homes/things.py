"""The things that a scene of a generated home should have, by RoomPlan's conventions.

Cupboards that stand side by side are one thing, with their worktop. A cooker is an oven with a
stove on top.
"""

from dataclasses import replace

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.synthetic.homes.home import Home
from roomsense.synthetic.truth import TrueBox

# fmt: off
_NOT_THINGS = (
    "", "wall", "floor", "floor mat", "ceiling", "door", "window", "blinds", "books", "pillow",
    "clothes", "paper", "towel", "box", "bag", "mirror", "otherstructure", "otherfurniture",
    "otherprop",
)
# fmt: on
_HOB, _ALIGNED = 0.15, 0.06


def true_things(home: Home) -> list[TrueBox]:
    boxes = [
        home.true_box(index)
        for index, furnishing in enumerate(home.furnishings)
        if furnishing.label not in _NOT_THINGS
    ]
    worktops = [box for box in boxes if box.name == "counter"]
    cupboards = [_with_worktop(box, worktops) for box in boxes if box.name == "cabinet"]
    things = _runs(cupboards)
    for box in boxes:
        if box.name == "stove":
            things += _cooker(box)
        elif box.name not in ("counter", "cabinet"):
            things.append(box)
    return things


def _between(box: TrueBox, bottom: float, top: float, name: str) -> TrueBox:
    centre, size = box.centre.copy(), box.size.copy()
    centre[2], size[2] = (bottom + top) / 2, top - bottom
    return TrueBox(name, centre, size, box.yaw)


def _cooker(box: TrueBox) -> list[TrueBox]:
    bottom, top = box.centre[2] + box.size[2] * np.array([-0.5, 0.5])
    if box.size[2] < 0.5:
        return [_between(box, top - _HOB, top, "stove")]
    under_hob = min(top, bottom + 0.93) - _HOB
    return [_between(box, bottom, under_hob, "oven"), _between(box, under_hob, top, "stove")]


def _with_worktop(box: TrueBox, worktops: list[TrueBox]) -> TrueBox:
    for worktop in worktops:
        offset = (box.centre - worktop.centre) @ yaw_rotation(worktop.yaw)
        is_under = abs(offset[2] + box.size[2] / 2) < _ALIGNED
        if is_under and (np.abs(offset[:2]) < worktop.size[:2] / 2).all():
            top = worktop.centre[2] + worktop.size[2] / 2
            return _between(box, box.centre[2] - box.size[2] / 2, top, "counter")
    return box


def _runs(boxes: list[TrueBox]) -> list[TrueBox]:
    """The units of a run were added one after another, so one pass joins them."""
    runs: list[TrueBox] = []
    for box in boxes:
        for index, run in enumerate(runs):
            turn = yaw_rotation(run.yaw)
            offset = (box.centre - run.centre) @ turn
            gap = abs(offset[0]) - (box.size[0] + run.size[0]) / 2
            misfit = np.abs([gap, box.yaw - run.yaw, *offset[1:], *(box.size - run.size)[1:]])
            if box.name == run.name and misfit.max() < _ALIGNED:
                step = np.array([box.size[0] + gap, 0, 0])
                centre = run.centre + turn @ step * np.sign(offset[0]) / 2
                runs[index] = replace(run, centre=centre, size=run.size + step)
                break
        else:
            runs.append(box)
    return runs
