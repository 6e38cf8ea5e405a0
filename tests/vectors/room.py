"""Write a walk through a generated room as JSON, for the tests of clients in other languages.

    python tests/vectors/room.py OUT.json

Each of `frames` has `camera` as in the protocol (y up, the floor at y = 0), and in base64 `depth`
(uint16 millimetres), `rgb` (three bytes a pixel) and `floor` (1 where the pixel is truly floor).
"""

import json
import sys
from base64 import b64encode
from pathlib import Path

import numpy as np

from roomsense.geometry.rotations import TO_Z_UP
from roomsense.labels import NYU40
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room


def describe(example):
    frame, to_y_up = example.frame, np.eye(4)
    to_y_up[:3, :3] = TO_Z_UP["y"].T
    camera = {**vars(frame.camera), "pose": (to_y_up @ frame.camera.pose).ravel().tolist()}
    floor = example.labels == NYU40.index("floor")
    arrays = {"depth": frame.depth.astype("<u2"), "rgb": frame.image, "floor": floor}
    return {"camera": camera, **{n: b64encode(a.tobytes()).decode() for n, a in arrays.items()}}


if __name__ == "__main__":
    frames = [describe(example) for example in walk(generate_room(1), 12, (160, 120))]
    Path(sys.argv[1]).write_text(json.dumps({"frames": frames}))
